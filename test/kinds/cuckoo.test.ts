import fc from "fast-check";
import { expect, test } from "vitest";
import { CuckooFilter, FilterFullError, lines } from "../../src/index.ts";
import { allowedAt, integers, ones, randomIntegers, range, sameBytes, thrownBy, utf8 } from "../support/keys.ts";
import { readContainer, writeContainer } from "../support/specification.ts";

/** One rate for each way of reading a bucket: whole bytes, odd bits, a full word, and two words. */
const RATES = [0.2, 0.02, 1.5e-4, 1e-4, 1e-5, 2e-8, 1e-9];

test("follows a multiset through adds, deletes and saves", () => {
  const keys = fc.array(fc.nat(400), { maxLength: 80, size: "max" });
  const step = fc.tuple(fc.constantFrom("add", "addMany", "delete", "deleteMany", "save"), keys);
  const steps = fc.array(step, { maxLength: 40, size: "max" });
  const property = fc.property(fc.constantFrom(...RATES), fc.nat(), steps, (errorRate, seed, script) => {
    let filter = new CuckooFilter({ capacity: 401, errorRate, seed });
    const model = new Map();
    const held = () => [...model.keys()].filter((key) => model.get(key) > 0);
    const change = (key, by) => model.set(key, (model.get(key) ?? 0) + by);
    for (const [action, batch] of script) {
      if (action === "save") filter = CuckooFilter.import(filter.export());
      else if (action.startsWith("add")) {
        const answers = action === "add" ? batch.map((key) => filter.add(key)) : filter.addMany(batch);
        for (const [index, key] of batch.entries()) {
          if (model.get(key) > 0) expect(Number(answers[index])).toBe(0);
          change(key, 1);
        }
      } else {
        const added = batch.filter((key) => model.get(key) > 0 && change(key, -1));
        const answers = action === "delete" ? added.map((key) => filter.delete(key)) : filter.deleteMany(added);
        expect(ones(answers)).toBe(added.length);
      }
      expect(ones(filter.containsMany(held()))).toBe(held().length);
    }
    for (const [key, adds] of model) filter.deleteMany(range(adds, () => key));
    expect(sameBytes(filter.export(), new CuckooFilter({ capacity: 401, errorRate, seed }).export())).toBe(true);
  });
  fc.assert(property, { seed: 4, numRuns: 200 });
});

test("its capacity fits at every size", () => {
  const sizes = [...range(400, (index) => index + 1), ...range(100, (index) => Math.round(400 * 1.05 ** index))];
  for (const [seed, size] of sizes.entries()) {
    const keys = integers(0, size);
    for (const errorRate of size > 400 ? [0.03] : RATES) {
      using filter = CuckooFilter.from(keys, { errorRate, seed });
      expect(ones(filter.containsMany(keys))).toBe(size);
    }
  }
});

test("its capacity still fits after every key has been replaced many times", () => {
  const filter = CuckooFilter.from(integers(0, 10_000), { errorRate: 0.03 });
  for (let oldest = 0; oldest < 500_000; oldest += 10) {
    filter.deleteMany(integers(oldest, 10));
    filter.addMany(integers(oldest + 10_000, 10));
  }
  expect(ones(filter.containsMany(integers(500_000, 10_000)))).toBe(10_000);
  expect(ones(filter.containsMany(integers(0, 500_000)))).toBeLessThan(allowedAt(0.03, 500_000));
});

test.each([0.03, 0.01, 1e-6])("a refused add changes nothing, and the rate of %d holds when full", (errorRate) => {
  const filter = new CuckooFilter({ capacity: 10_000, errorRate });
  const error = thrownBy(() => filter.addMany(integers(0, 20_000)));
  expect(error).toBeInstanceOf(FilterFullError);
  const accepted = range(error.results.length);
  expect(accepted.length).toBeGreaterThanOrEqual(10_000);
  for (let key = 20_000; key < 21_000; key++) {
    const before = filter.export();
    try {
      filter.add(key);
      accepted.push(key);
    } catch (refusal) {
      expect(refusal).toBeInstanceOf(FilterFullError);
      expect(sameBytes(filter.export(), before)).toBe(true);
    }
  }
  for (const copy of [filter, CuckooFilter.import(filter.export())]) {
    expect(ones(copy.containsMany(accepted))).toBe(accepted.length);
  }
  expect(filter.info().currentErrorRate).toBeLessThanOrEqual(errorRate);
  expect(ones(filter.containsMany(integers(1e6, 1e6)))).toBeLessThan(allowedAt(errorRate, 1e6));
  filter.deleteMany(integers(0, 1000));
  expect(filter.addMany(integers(30_000, 500))).toHaveLength(500);
});

test("a key added 100,000 times takes next to no room, and must be deleted as often", () => {
  const filter = CuckooFilter.from(integers(0, 1000), { capacity: 1001 });
  const { bytes, count } = filter.info();
  filter.addMany(range(100_000, () => "again"));
  expect(filter.info().bytes - bytes).toBeLessThan(128);
  expect(filter.info().count - count).toBeLessThanOrEqual(1);
  const copy = CuckooFilter.import(filter.export());
  expect(ones(copy.deleteMany(range(99_999, () => "again")))).toBe(99_999);
  expect([copy.contains("again"), copy.delete("again"), copy.contains("again")]).toEqual([true, true, false]);
  expect(ones(copy.containsMany(integers(0, 1000)))).toBe(1000);
});

test("every key can repeat at capacity, within a bound on memory", () => {
  // Large enough for the counters to move the filter to a memory of its own.
  const keys = integers(0, 300_000);
  const filter = new CuckooFilter({ capacity: keys.length });
  const { bytes } = filter.info();
  filter.addMany(Uint32Array.from({ length: 3 * keys.length }, (_, index) => index / 3));
  expect(filter.info().bytes - bytes).toBeLessThan(26 * keys.length);
  for (let round = 0; round < 3; round++) expect(ones(filter.deleteMany(keys))).toBe(keys.length);
  expect(filter.info()).toMatchObject({ count: 0, fill: 0, currentErrorRate: 0 });
});

test("refuses an add that its counter cannot hold", () => {
  const file = readContainer(CuckooFilter.from(["a", "a", "a"]).export());
  file.payload.writeUInt32LE(2 ** 32 - 2, file.payload.length - 8);
  const filter = CuckooFilter.import(writeContainer(file));
  expect(filter.add("a")).toBe(false);
  expect(() => filter.add("a")).toThrow(FilterFullError);
  expect([filter.delete("a"), filter.contains("a"), filter.add("a")]).toEqual([true, true, false]);
});

test("deleting keys never loses one that shares their fingerprint", () => {
  const random = randomIntegers(9);
  const keys = Uint32Array.from(range(200_000, random));
  const filter = CuckooFilter.from(keys, { errorRate: 0.5 });
  expect(ones(filter.deleteMany(keys.subarray(0, 100_000)))).toBe(100_000);
  expect(ones(filter.containsMany(keys.subarray(100_000)))).toBe(100_000);
});

test("deleting a key that tests absent changes nothing", () => {
  const filter = CuckooFilter.from(integers(0, 1000));
  const before = filter.export();
  const absent = range(5000, (index) => `no ${index}`).filter((key) => !filter.contains(key));
  expect([filter.delete(absent[0]), ones(filter.deleteMany(absent))]).toEqual([false, 0]);
  expect(sameBytes(filter.export(), before)).toBe(true);
});

test("a batch of deletes that meets a bad key hands over the answers before it", () => {
  const filter = CuckooFilter.from(["a", "b"], { errorRate: 1e-6 });
  expect([...thrownBy(() => filter.deleteMany(["a", "c", null, "b"])).results]).toEqual([1, 0]);
  expect([...filter.containsMany(["a", "b"])]).toEqual([0, 1]);
});

test.each([10_000, 10_007, 100_000])("%d keys take at most 1.1 times their fingerprint width", (size) => {
  const keys = integers(0, size);
  for (let errorRate = 0.03; errorRate >= 1e-8; errorRate *= 0.6) {
    using filter = CuckooFilter.from(keys, { errorRate });
    expect((8 * filter.info().bytes) / size).toBeLessThanOrEqual(1.1 * Math.ceil(Math.log2(1 / errorRate) + 3));
  }
});

test("from sizes itself for a batch that can be read only once, for lines and for nothing", () => {
  const expected = CuckooFilter.from(range(3000)).export();
  expect(sameBytes(CuckooFilter.from(range(3000).values()).export(), expected)).toBe(true);
  expect(sameBytes(CuckooFilter.from(lines(utf8(range(3000).join("\n")))).export(), expected)).toBe(true);
  expect(CuckooFilter.from([]).contains("")).toBe(false);
});

test("needs a capacity, and refuses a rate that its fingerprints cannot reach", () => {
  expect(() => new CuckooFilter()).toThrow(/options must be an object with capacity/);
  expect(() => new CuckooFilter(1000, 0.01)).toThrow(TypeError);
  expect(() => new CuckooFilter({})).toThrow(/^capacity must be/);
  expect(() => new CuckooFilter({ capacity: 10, errorRate: 9e-10 })).toThrow(/^errorRate must be at least 1e-9/);
});
