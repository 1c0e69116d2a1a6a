import fc from "fast-check";
import { expect, test } from "vitest";
import { BloomFilter, CorruptFilterError, IncompatibleFilterError, importFilter } from "../../src/index.ts";
import { integers, range, sameBytes, thrownBy, VARIED_KEYS } from "../support/keys.ts";
import { bloomContains, readContainer, writeContainer } from "../support/specification.ts";

const small = () => readContainer(BloomFilter.from(range(100)).export());

test.each([
  { capacity: 1000, errorRate: 0.2 },
  { capacity: 10, errorRate: 1e-6, seed: 2 ** 32 - 1 },
  { capacity: 300_000, errorRate: 0.01, seed: 5 },
])("a reader written from the specification agrees on %o", (options) => {
  const filter = BloomFilter.from([...VARIED_KEYS, ...range(900)], options);
  const file = readContainer(filter.export());
  const probes = [...VARIED_KEYS, ...range(2000), ...range(500, (index) => `probe ${index}`)];
  expect(probes.map((key) => bloomContains(file, key))).toEqual(probes.map((key) => filter.contains(key)));
  expect(sameBytes(writeContainer(file), filter.export())).toBe(true);
});

test("refuses a newer version, kind or hash by name", () => {
  for (const [change, message] of [
    [{ version: 2 }, "format version 2"],
    [{ kind: 9 }, "kind 9"],
    [{ hash: 2 }, "hash 2"],
  ]) {
    const error = thrownBy(() => importFilter(writeContainer({ ...small(), ...change })));
    expect(error).toBeInstanceOf(CorruptFilterError);
    expect(error.message).toContain(message);
  }
});

test("says which kind the bytes hold", () => {
  const error = thrownBy(() => BloomFilter.import(writeContainer({ ...small(), kind: 2 })));
  expect(error).toBeInstanceOf(IncompatibleFilterError);
  expect(error.message).toContain("cuckoo");
});

test.each([0, 2 ** 31 - 1, 2 ** 32, 2n ** 64n - 1n])("refuses a stated length of %d", (payloadBytes) => {
  expect(() => importFilter(writeContainer({ ...small(), payloadBytes }))).toThrow(CorruptFilterError);
});

test("crafted parameters give a working filter or an error, and never reach a neighbour", () => {
  const file = readContainer(BloomFilter.from(range(100), { capacity: 10 }).export());
  const value = fc.constantFrom(0, -1, 1, 2, 3, 0.5, 33, 512, 2 ** 26, 2 ** 31, 2 ** 32 + 1, 1e-300, NaN, Infinity);
  const changes = fc.array(fc.tuple(fc.nat(file.parameters.length), value), { minLength: 1, maxLength: 2 });
  let opened = 0;
  const property = fc.property(changes, (edits) => {
    const parameters = [...file.parameters];
    for (const [index, replacement] of edits) parameters[index] = replacement;
    let filter: BloomFilter;
    try {
      filter = BloomFilter.import(writeContainer({ ...file, parameters }));
    } catch (error) {
      expect(error).toBeInstanceOf(CorruptFilterError);
      return;
    }
    const neighbour = BloomFilter.from(range(100));
    const before = neighbour.export();
    try {
      filter.addMany(integers(0, 1000));
    } catch (error) {
      expect(error.name).toBe("FilterFullError");
    }
    expect(filter.info().bytes).toBeLessThan(100_000);
    expect(sameBytes(neighbour.export(), before)).toBe(true);
    opened++;
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
  expect(opened).toBeGreaterThan(50);
});

test("a million keys at 0.1% export to about 2 MB", () => {
  const { length } = BloomFilter.from(integers(0, 1e6), { errorRate: 0.001 }).export();
  expect(length - BloomFilter.plan({ capacity: 1e6, errorRate: 0.001 }).bytes).toBeLessThan(100);
  expect(length).toBeLessThan(2_020_000);
});
