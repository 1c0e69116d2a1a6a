import { describe, expect, test } from "vitest";
import { CorruptFilterError, FilterFullError } from "../../src/index.ts";
import { RedisBloomFilter } from "../../src/interop/index.ts";
import { fixture, fromHex, hex, json, keysOf, positions } from "./vectors.ts";

function reserve([errorRate, capacity, word, expansion]) {
  const options = { errorRate: Number(errorRate), capacity: Number(capacity) };
  if (word === "EXPANSION") return new RedisBloomFilter({ ...options, expansion: Number(expansion) });
  return new RedisBloomFilter({ ...options, grow: word !== "NONSCALING" });
}

function emptyFor(vector) {
  if (!vector.initialHeader) return vector.reserve ? reserve(vector.reserve) : new RedisBloomFilter();
  return RedisBloomFilter.import(Buffer.concat([fromHex(vector.initialHeader), Buffer.alloc(vector.chunks[1].length)]));
}

const FULL = 2;

function addOne(filter, key) {
  try {
    return filter.add(key);
  } catch (error) {
    expect(error).toBeInstanceOf(FilterFullError);
    return FULL;
  }
}

function addAll(filter, keys) {
  try {
    return [...filter.addMany(keys)];
  } catch (error) {
    expect(error).toBeInstanceOf(FilterFullError);
    return [...error.results, FULL, ...addAll(filter, keys.slice(error.results.length + 1))];
  }
}

describe.each(json("redisbloom/cases.json").cases)("$name", (vector) => {
  const saved = fixture(`redisbloom/${vector.file}`);
  const keys = keysOf(vector.keys, vector.keyType);
  const probes = keysOf(vector.probes, vector.keyType);

  test.each([
    ["batch", addAll],
    ["single", (filter, keys) => keys.map((key) => addOne(filter, key))],
  ])("gives the server's answers and bytes: %s", (_, add) => {
    const filter = emptyFor(vector);
    const answers = add(filter, keys);
    expect(positions(answers, 0)).toEqual(vector.addZero);
    expect(positions(answers, FULL)).toEqual(vector.addFull);
    expect(hex(filter.export())).toBe(hex(saved));
  });

  test("goes on from a dump as if it had never been saved", () => {
    const first = emptyFor(vector);
    addAll(first, keys.slice(0, keys.length >> 1));
    const second = first.clone();
    addAll(second, keys.slice(keys.length >> 1));
    expect(hex(second.export())).toBe(hex(saved));
  });

  test("imports, with the server's false positives, info and chunks", () => {
    const filter = RedisBloomFilter.import(saved);
    expect(positions(filter.containsMany(keys), 0)).toEqual(vector.addFull);
    expect(positions(filter.containsMany(probes), 1)).toEqual(vector.falsePositives);
    expect(
      positions(
        probes.map((key) => filter.contains(key)),
        1,
      ),
    ).toEqual(vector.falsePositives);
    const stages = vector.info["Number of filters"];
    expect(filter.info()).toMatchObject({
      count: vector.card,
      capacity: vector.info.Capacity,
      bytes: vector.info.Size - 32 - 64 * stages,
      stages,
      expansion: vector.info["Expansion rate"],
    });
    const chunks = filter.exportChunks();
    expect(chunks.map(([iterator, { length }]) => ({ iterator, length }))).toEqual(vector.chunks);
    expect(hex(Buffer.concat(chunks.map(([, data]) => data)))).toBe(hex(saved));
  });
});

test("writes the header that BF.RESERVE does", () => {
  for (const row of json("redisbloom/sizing.json").rows) {
    expect(hex(reserve(row.reserve).exportChunks()[0][1]), row.reserve.join(" ")).toBe(row.header);
  }
});

test("refuses the options that BF.RESERVE refuses", () => {
  for (const options of [
    { capacity: 0 },
    { capacity: 2 ** 30 + 1 },
    { errorRate: 1 },
    { errorRate: Number.MIN_VALUE },
    { expansion: 32769 },
    { expansion: 2, grow: false },
    { expansion: 0, grow: true },
    { capacity: 2 ** 30, errorRate: 1e-30 },
  ]) {
    expect(() => new RedisBloomFilter(options), JSON.stringify(options)).toThrow(RangeError);
  }
  const fixed = new RedisBloomFilter({ expansion: 0 });
  expect(fixed.info()).toMatchObject({ expansion: null, errorRate: 0.01, bytes: 216 - 96 });
  expect(hex(fixed.export().subarray(12, 20))).toBe("0d00000000000000");
});

test("reports the rate that it was asked for and the one that it has", () => {
  const filter = RedisBloomFilter.import(fixture("redisbloom/scaled-x2.bin"));
  const measured = positions(filter.containsMany(new Uint32Array(1e6).map((_, index) => index)), 1).length / 1e6;
  expect(filter.info().errorRate).toBe(0.01);
  expect(filter.info().currentErrorRate / measured).toBeCloseTo(1, 0);
});

test("keeps its keys when it outgrows the memory that small filters share", () => {
  const filter = new RedisBloomFilter({ capacity: 300, expansion: 32768 });
  const keys = new Uint32Array(5000).map((_, index) => index);
  filter.addMany(keys);
  expect(filter.info().bytes).toBeGreaterThan(1e7);
  expect(positions(filter.containsMany(keys), 0)).toEqual([]);
});

test.each([
  ["its rate cannot be halved", { capacity: 1, expansion: 1 }],
  ["its next link would take it past", { capacity: 200_000, expansion: 32768 }],
])("is full when %s, and loses nothing", (cause, options) => {
  const filter = new RedisBloomFilter(options);
  const keys = new Uint32Array(300_000).map((_, index) => index);
  expect(() => filter.addMany(keys)).toThrow(cause);
  const { count } = filter.info();
  expect(count).toBeGreaterThan(1000);
  expect(positions(filter.clone().containsMany(keys.subarray(0, count)), 0)).toEqual([]);
});

describe("import", () => {
  const saved = fixture("redisbloom/default.bin");

  test.each([
    ["0 links", 8, "00000000"],
    ["2147483647 links", 8, "ffffff7f"],
    ["unknown option flags 0x10", 12, "15"],
    ["unknown option flags 0x2", 12, "07"],
    ["its expansion is 0", 16, "00"],
    ["counts 0 items", 0, "0000"],
    ["in 0 bytes", 20, "0000"],
    ["in 18446744073709552000 bytes", 20, "ffffffffffffffff"],
    ["error rate NaN", 44, "ffffffffffffffff"],
    ["0 hashes", 60, "00"],
    ["1488522236 hashes", 52, "0000c0ffffffdf41fc0bb958"],
    ["capacity 0", 64, "00"],
    ["capacity 2147483647", 64, "ffffff7f"],
    ["uses 2048", 72, "0b"],
  ])("refuses a header with %s", (cause, at, bytes) => {
    const damaged = saved.slice();
    damaged.set(fromHex(bytes), at);
    expect(() => RedisBloomFilter.import(damaged)).toThrow(CorruptFilterError);
    expect(() => RedisBloomFilter.import(damaged)).toThrow(cause);
  });

  test("notices a dropped or repeated chunk", () => {
    const chunks = RedisBloomFilter.import(saved)
      .exportChunks(100)
      .map(([, data]) => data);
    for (const [index, chunk] of chunks.entries()) {
      expect(() => RedisBloomFilter.import(Buffer.concat(chunks.toSpliced(index, 1)))).toThrow(CorruptFilterError);
      expect(() => RedisBloomFilter.import(Buffer.concat([...chunks, chunk]))).toThrow(/missing or repeated/);
    }
  });

  test("explains a dump that was read as text", () => {
    expect(() => RedisBloomFilter.import(Buffer.from(saved).toString())).toThrow(/read it as a Buffer/);
  });
});
