import { describe, expect, test } from "vitest";
import { BloomFilter, CorruptFilterError, IncompatibleFilterError } from "../../src/index.ts";
import { GuavaFilter } from "../../src/interop/index.ts";
import { fixture, fromHex, hex, json, keysOf, positions, ROUTES } from "./vectors.ts";

const { cases, merge, reads } = json("guava/cases.json");
const open = (file, funnel = "stringUtf8") => GuavaFilter.import(fixture(`guava/${file}`), { funnel });

describe.each(cases)("$name", (vector) => {
  const { funnel, keyType } = vector;
  const saved = fixture(`guava/${vector.file}`);
  const keys = keysOf(vector.keys, keyType);

  test.each(Object.entries(ROUTES))("gives Guava's answers and bytes: %s", (_, route) => {
    const filter =
      vector.strategy === 1 && vector.versions.includes("33.4.8")
        ? new GuavaFilter({ capacity: vector.expectedInsertions, errorRate: vector.fpp, funnel })
        : GuavaFilter.import(saved.slice().fill(0, 6), { funnel });
    expect(positions(route.add(filter, keys), 0)).toEqual(vector.putFalse);
    expect(hex(filter.export())).toBe(hex(saved));
    expect(positions(route.contains(filter, keys), 0)).toEqual([]);
    expect(positions(route.contains(filter, keysOf(vector.probes, keyType)), 1)).toEqual(vector.falsePositives);
  });

  test("imports, with Guava's estimates", () => {
    const filter = open(vector.file, funnel);
    expect(hex(filter.export())).toBe(hex(saved));
    const { bits, hashes, count, currentErrorRate } = filter.info();
    expect([bits, hashes]).toEqual([64 * vector.words, vector.k]);
    expect(Math.abs(currentErrorRate - vector.expectedFpp)).toBeLessThanOrEqual(1e-13 * vector.expectedFpp);
    if (vector.approximateElementCount.error) expect(count).toSatisfy(Number.isFinite);
    else expect(count).toBe(vector.approximateElementCount);
  });
});

test("sizes as Guava 33.4.8 does", () => {
  for (const row of json("guava/sizing.json").rows) {
    const create = () => new GuavaFilter({ capacity: row.n, errorRate: row.p, funnel: "long" }).info();
    const expected = row["33.4.8"];
    if (expected)
      expect(create(), `${row.n} at ${row.p}`).toMatchObject({ bits: 64 * expected.words, hashes: expected.k });
    else expect(create).toThrow(RangeError);
  }
  expect(new GuavaFilter({ capacity: 1000, funnel: "long" }).info()).toMatchObject({ errorRate: 0.03, hashes: 5 });
  expect(() => new GuavaFilter({ capacity: 1e12, funnel: "long" })).toThrow(/needs \d+ bytes/);
});

test("accepts and refuses the streams that readFrom does", () => {
  for (const { hex: stream, accepted } of reads) {
    const read = () => GuavaFilter.import(fromHex(stream), { funnel: "long" });
    if (accepted) expect(hex(read().export())).toBe(stream.slice(0, 28));
    else expect(read, stream).toThrow(CorruptFilterError);
  }
});

test("names look-alike formats", () => {
  const read = (bytes) => () => GuavaFilter.import(bytes, { funnel: "long" });
  expect(read(fromHex("aced00057372"))).toThrow(/Java object serialization/);
  expect(read(new BloomFilter().export())).toThrow(/importFilter/);
  expect(read(fromHex("0207000000010000000000000000"))).toThrow(/unknown strategy 2/);
  expect(read(fromHex("01077fffffff00"))).toThrow(/cut short/);
});

test("requires the funnel", () => {
  expect(() => new GuavaFilter({ capacity: 10 })).toThrow(/funnel must be .*"stringUtf8"/);
  expect(() => new GuavaFilter({ capacity: 10, funnel: "toString" })).toThrow(TypeError);
  expect(() => GuavaFilter.import(fixture("guava/empty.bin"))).toThrow(/funnel/);
  expect(() => new GuavaFilter({ capacity: 10, funnel: "long", fpp: 0.1 })).toThrow(/Unknown option "fpp"/);
});

describe("union", () => {
  test("is putAll into a copy", () => {
    const [a, b] = [open(merge.a), open(merge.b)];
    expect(a.isCompatible(b)).toBe(true);
    expect(a.union(b).export()).toEqual(fixture(`guava/${merge.result}`));
    expect(a.export()).toEqual(fixture(`guava/${merge.a}`));
  });

  test("refuses what putAll refuses", () => {
    const a = open(merge.a);
    for (const other of [...merge.rejected.map(({ file }) => open(file)), open(merge.b, "long"), new BloomFilter()]) {
      expect(a.isCompatible(other)).toBe(false);
      expect(() => a.union(other)).toThrow(IncompatibleFilterError);
    }
    expect(() => a.union(null)).toThrow(TypeError);
  });

  test("joins filters that have memories of their own", () => {
    const [a, b, whole] = [0, 1, 2].map(() => new GuavaFilter({ capacity: 1e7, funnel: "integer" }));
    const keys = new Int32Array(20_000).map((_, index) => index);
    a.addMany(keys.subarray(0, 10_000));
    b.addMany(keys.subarray(10_000));
    whole.addMany(keys);
    expect(Buffer.compare(a.union(b).export(), whole.export())).toBe(0);
  });
});
