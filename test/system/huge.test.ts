// Filters around 2^31 and 2^32 bits and bytes, where 32-bit arithmetic goes wrong.
import { expect, test } from "vitest";
import { BloomFilter } from "../../src/index.ts";
import { allowedAt, integers, ones } from "../support/keys.ts";

function capacityForBits(bits) {
  let capacity = 0;
  for (let step = 2 ** 29; step >= 1; step /= 2) {
    if (BloomFilter.plan({ capacity: capacity + step }).bits <= bits) capacity += step;
  }
  expect(BloomFilter.plan({ capacity }).bits).toBe(bits);
  return capacity;
}

/** The bytes that are not zero in each eighth of the saved form. */
function spread(bytes) {
  const words = new Uint32Array(bytes.buffer, 0, Math.floor(bytes.length / 4));
  const counts = new Array(8).fill(0);
  for (let at = 0; at < words.length; at++) if (words[at] !== 0) counts[Math.floor((8 * at) / words.length)]++;
  return counts;
}

test.each([
  { capacity: 150e6, errorRate: 1e-4 },
  { capacity: capacityForBits(2 ** 32), errorRate: 0.01 },
  { capacity: 800e6, errorRate: 0.01 },
  { capacity: 2e9, errorRate: 0.01 },
])("%o spreads its keys evenly and keeps them through a save", (options) => {
  const keys = integers(0, 1e6);
  const bytes = BloomFilter.from(keys, options).export();
  const counts = spread(bytes);
  expect(Math.max(...counts) / Math.min(...counts)).toBeLessThan(1.03);
  const filter = BloomFilter.import(bytes);
  expect(ones(filter.containsMany(keys))).toBe(1e6);
  expect(keys.subarray(0, 1000).every((key) => filter.contains(key))).toBe(true);
  expect(filter.info().count / 1e6).toBeCloseTo(1, 2);
  expect(filter.info().currentErrorRate).toBeLessThan(1e-9);
});

test.each([
  { capacity: 1e9, errorRate: 0.01 },
  { capacity: 2e8, errorRate: 1e-9 },
])("%o keeps its rate when it is really full", { timeout: 900_000 }, ({ capacity, errorRate }) => {
  const filter = new BloomFilter({ capacity, errorRate });
  for (let from = 0; from < capacity; from += 1e7) filter.addMany(integers(from, 1e7));
  for (let from = 0; from < capacity; from += 1e7) expect(ones(filter.containsMany(integers(from, 1e5)))).toBe(1e5);
  expect(ones(filter.containsMany(integers(capacity, 5e7)))).toBeLessThan(allowedAt(errorRate, 5e7));
  const { stages, count, currentErrorRate } = filter.info();
  expect(stages).toBe(1);
  expect(count / capacity).toBeCloseTo(1, 3);
  expect(currentErrorRate).toBeLessThan(errorRate);
});
