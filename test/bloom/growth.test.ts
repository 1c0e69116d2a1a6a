import { expect, test } from "vitest";
import { BloomFilter, FilterFullError } from "../../src/index.ts";
import { allowedAt, integers, ones, range, sameBytes, thrownBy } from "../support/keys.ts";

test("the rate holds at every size on the way from 100 keys to 5 million", () => {
  const filter = new BloomFilter({ capacity: 100 });
  for (let added = 0; added < 5e6; ) {
    const step = Math.ceil(1 + added / 30);
    filter.addMany(integers(added, step));
    added += step;
    const { currentErrorRate, count } = filter.info();
    expect(currentErrorRate).toBeLessThan(0.01);
    expect(Math.abs(count - added)).toBeLessThan(2 * Math.sqrt(added) + added / 200);
  }
  expect(ones(filter.containsMany(integers(0, 5e6)))).toBe(5e6);
  expect(ones(filter.containsMany(integers(1e8, 1e6)))).toBeLessThan(allowedAt(0.01, 1e6));
});

test("growth gives the same bytes key by key, in a batch, and across saves", () => {
  const keys = range(30_000, (index) => index % 20_000);
  const batched = new BloomFilter({ capacity: 100 });
  let single = new BloomFilter({ capacity: 100 });
  const answers = Uint8Array.from(keys, (key, index) => {
    if (index % 997 === 0) single = BloomFilter.import(single.export());
    return single.add(key);
  });
  expect(sameBytes(batched.addMany(keys), answers)).toBe(true);
  expect(sameBytes(batched.export(), single.export())).toBe(true);
  expect(batched.info().stages).toBeGreaterThan(3);
});

test("at maxBytes it says so, loses nothing, and still takes the keys that it has", () => {
  const filter = new BloomFilter({ capacity: 100, maxBytes: 1e6 });
  const error = thrownBy(() => filter.addMany(integers(0, 1e6)));
  expect(error).toBeInstanceOf(FilterFullError);
  const accepted = error.results.length;
  for (const full of [filter, BloomFilter.import(filter.export())]) {
    expect(ones(full.containsMany(integers(0, accepted)))).toBe(accepted);
    expect(() => full.add(accepted)).toThrow(/maxBytes 1000000/);
    expect([full.contains(accepted), full.add(5), ...full.addMany([6, 7])]).toEqual([false, false, 0, 0]);
    expect(full.info().currentErrorRate).toBeLessThan(0.01);
  }
  expect(filter.info().bytes).toBeLessThanOrEqual(1e6);
  expect(filter.info().bytes).toBeGreaterThan(0.9e6);
  expect(() => new BloomFilter({ capacity: 1e6, maxBytes: 1e6 })).toThrow(/needs \d+ bytes, and maxBytes is 1000000/);
});

test("with grow: false the size is fixed and info shows the rate climb", () => {
  const filter = BloomFilter.import(BloomFilter.from(integers(0, 50_000), { capacity: 5000, grow: false }).export());
  filter.addMany(integers(50_000, 50_000));
  const { bytes, currentErrorRate, count, fill } = filter.info();
  expect(bytes).toBe(BloomFilter.plan({ capacity: 5000 }).bytes);
  expect(Math.min(currentErrorRate, fill)).toBeGreaterThan(0.99);
  expect(count).toBeGreaterThan(50_000);
  expect(count).toBeLessThan(200_000);
});

test("one key added 100,000 times counts once", () => {
  const filter = new BloomFilter({ capacity: 5000 });
  expect(filter.info()).toMatchObject({ count: 0, currentErrorRate: 0, fill: 0 });
  expect(ones(filter.addMany(new Int32Array(100_000)))).toBe(1);
  expect(filter.info()).toMatchObject({ count: 1, stages: 1, capacity: 5000, hashes: 8 });
});

test("a clone is independent, and clear returns to the first size", () => {
  const filter = BloomFilter.from(range(5000), { capacity: 100, seed: 3, errorRate: 1e-6 });
  const bytes = filter.export();
  const clone = filter.clone();
  filter.clear();
  expect(filter.export()).toEqual(new BloomFilter({ capacity: 100, seed: 3, errorRate: 1e-6 }).export());
  expect(sameBytes(clone.export(), bytes)).toBe(true);
  for (const each of [filter, clone]) each.addMany(range(30_000));
  expect(sameBytes(clone.export(), filter.export())).toBe(true);
});

test("options are checked", () => {
  expect(() => new BloomFilter(1000, 0.01)).toThrow(/options must be an object with capacity, errorRate/);
  expect(() => new BloomFilter(null)).toThrow(TypeError);
  expect(() => new BloomFilter({ grow: "no" })).toThrow(/grow must be true or false; got the string "no"/);
  expect(() => new BloomFilter({ maxBytes: 1 })).toThrow(/maxBytes must be an integer from 64/);
  expect(() => BloomFilter.plan({ capcity: 5 })).toThrow(/Unknown option "capcity"/);
  expect(BloomFilter.from([]).contains(1)).toBe(false);
});
