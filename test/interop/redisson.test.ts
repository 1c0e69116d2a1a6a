import { describe, expect, test } from "vitest";
import { CorruptFilterError } from "../../src/index.ts";
import { RedissonFilter } from "../../src/interop/index.ts";
import { fixture, fromHex, hex, json, keysOf, positions, ROUTES } from "./vectors.ts";

const codecOf = ({ codec, keyType }) => ({
  codec,
  integers: codec === "Kryo5Codec" ? { int32: "Integer", int64: "Long" }[keyType] : undefined,
});

describe.each(json("redisson/cases.json").cases)("$name", (vector) => {
  const saved = fixture(`redisson/${vector.file}`);
  const keys = keysOf(vector.keys, vector.keyType);

  test.each(Object.entries(ROUTES))("gives Redisson's answers and bytes: %s", (_, route) => {
    const size = { capacity: vector.expectedInsertions, errorRate: vector.falseProbability };
    const filter = new RedissonFilter({ ...size, ...codecOf(vector) });
    expect(positions(route.add(filter, keys), 0)).toEqual(vector.addFalse);
    expect(hex(filter.export())).toBe(hex(saved));
    expect(filter.config).toEqual(vector.config);
    expect(positions(route.contains(filter, keys), 0)).toEqual([]);
    expect(positions(route.contains(filter, keysOf(vector.probes, vector.keyType)), 1)).toEqual(vector.falsePositives);
  });

  test("imports, with Redisson's count", () => {
    const filter = RedissonFilter.import(saved, { config: vector.config, ...codecOf(vector) }).clone();
    expect(hex(filter.export())).toBe(hex(saved));
    expect(filter.config).toEqual(vector.config);
    expect(filter.info()).toMatchObject({
      count: vector.count,
      capacity: vector.expectedInsertions,
      errorRate: vector.falseProbability,
    });
  });
});

test.each(json("redisson/hashes.json").rows)("$codec encodes $list as Java does", (row) => {
  const size = { capacity: 100, errorRate: 1e-6 };
  for (const [index, key] of keysOf({ lists: [row.list] }, row.keyType).entries()) {
    const encoded = new RedissonFilter({ ...size, codec: "ByteArrayCodec" });
    encoded.add(fromHex(row.encoded[index]));
    const filter = new RedissonFilter({ ...size, ...codecOf(row) });
    filter.add(key);
    expect(hex(filter.export()), row.encoded[index]).toBe(hex(encoded.export()));
  }
});

test("sizes as tryInit does", () => {
  for (const { n, p, config } of json("redisson/sizing.json").rows) {
    const create = () => new RedissonFilter({ capacity: n, errorRate: p, codec: "StringCodec" }).config;
    if (config) expect(create()).toEqual(config);
    else expect(create).toThrow(RangeError);
  }
  expect(new RedissonFilter({ capacity: 9, errorRate: 2.5e-4, codec: "LongCodec" }).config.falseProbability).toBe(
    "2.5E-4",
  );
});

describe("import", () => {
  const config = { size: "20", hashIterations: "2", expectedInsertions: "5", falseProbability: "0.0001" };
  const read = (bitmap, changes = {}) =>
    RedissonFilter.import(bitmap, { config: { ...config, ...changes }, codec: "StringCodec" });

  test("takes a missing bitmap, and keeps zeros at the end of one", () => {
    expect(read(null).export()).toEqual(new Uint8Array());
    expect(read(fromHex("8000")).export()).toEqual(fromHex("8000"));
  });

  test("takes the config as a Map or as numbers, and keeps its text", () => {
    const map = new Map(Object.entries(config));
    expect(RedissonFilter.import(null, { config: map, codec: "LongCodec" }).config).toEqual(config);
    expect(read(null, { size: 20, hashIterations: 2 }).config).toEqual(config);
  });

  test("refuses bits that the config has no place for", () => {
    expect(read(fromHex("fffff0")).info().fill).toBe(1);
    expect(() => read(fromHex("000008"))).toThrow(/runs past the 20 bits/);
    expect(() => read(fromHex("00000000"))).toThrow(CorruptFilterError);
  });

  test.each([
    ...[undefined, "0", "-1", "1.5", "1e3", " 20", "", "4294967295"].map((size) => ({ size })),
    ...[undefined, "0", "2147483647"].map((hashIterations) => ({ hashIterations })),
    { expectedInsertions: "many" },
    { falseProbability: "2" },
  ])("refuses %o by name", (changes) => {
    expect(() => read(null, changes)).toThrow(CorruptFilterError);
    expect(() => read(null, changes)).toThrow(Object.keys(changes)[0]);
  });

  test("requires the codec and the config, and explains a bitmap read as text", () => {
    expect(() => RedissonFilter.import(null, { config })).toThrow(/codec must be .*"Kryo5Codec"/);
    expect(() => RedissonFilter.import(null, { codec: "StringCodec" })).toThrow(/config must be/);
    expect(() => read("\ufffd")).toThrow(/Buffer/);
    expect(() => new RedissonFilter({ capacity: 5, codec: "StringCodec" })).toThrow(/errorRate/);
  });
});
