import { expect, test } from "vitest";
import {
  BloomFilter,
  CorruptFilterError,
  FilterFullError,
  IncompatibleFilterError,
  importFilter,
} from "../../src/index.ts";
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

test("a filter of as many stages as a file may have is full, so its export still opens", () => {
  const parameters = [0.01, 1, Infinity, ...range(64, () => [1, 1, 1, 1]).flat()];
  const filter = BloomFilter.import(writeContainer({ ...small(), parameters, payload: new Uint8Array(64 * 64) }));
  expect(() => filter.addMany(range(10))).toThrow(FilterFullError);
  expect(BloomFilter.import(filter.export()).contains(0)).toBe(true);
});

test("refuses a capacity that would make the next stage hundreds of times the file", () => {
  // The second stage must not back the first, which is all that `clear` leaves.
  const parameters = [1e-12, 1, Infinity, 512, 1, 1, 1, 1, 1, 100, 1];
  const file = { ...small(), parameters, payload: new Uint8Array(64 * 101) };
  expect(() => importFilter(writeContainer(file))).toThrow(CorruptFilterError);
});

test("a million keys at 0.1% export to about 2 MB", () => {
  const { length } = BloomFilter.from(integers(0, 1e6), { errorRate: 0.001 }).export();
  expect(length - BloomFilter.plan({ capacity: 1e6, errorRate: 0.001 }).bytes).toBeLessThan(100);
  expect(length).toBeLessThan(2_020_000);
});
