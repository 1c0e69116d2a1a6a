import { expect, test } from "vitest";
import { BloomFilter, IncompatibleFilterError } from "../../src/index.ts";
import { allowedAt, integers, ones, sameBytes, thrownBy } from "../support/keys.ts";

const part = (from, count, options) => BloomFilter.from(integers(from, count), { capacity: 100_000, ...options });

test.each([100_000, 1e7])("a union has the bytes of a single build, at a capacity of %d", (capacity) => {
  const [left, right] = [part(0, 40_000, { capacity }), part(30_000, 40_000, { capacity })];
  const before = left.export();
  const union = left.union(right);
  expect(sameBytes(union.export(), part(0, 70_000, { capacity }).export())).toBe(true);
  expect(Math.abs(union.info().count - 70_000)).toBeLessThan(500);
  expect(sameBytes(left.export(), before)).toBe(true);
});

test("parts that together fill the capacity merge, and the union grows on", () => {
  for (let seed = 0; seed < 30; seed++) {
    const union = part(0, 50_000, { seed }).union(part(50_000, 50_000, { seed }));
    union.addMany(integers(100_000, 20_000));
    expect(sameBytes(union.export(), part(0, 100_000, { seed }).union(union).export())).toBe(true);
    expect(union.info().currentErrorRate).toBeLessThan(0.01);
  }
});

test("an intersection keeps the shared keys and drops the others", () => {
  const both = part(0, 40_000).intersection(part(30_000, 40_000));
  expect(ones(both.containsMany(integers(30_000, 10_000)))).toBe(10_000);
  expect(ones(both.containsMany(integers(0, 30_000)))).toBeLessThan(allowedAt(0.01, 30_000));
});

test.each([
  ["seed is 0 in one and 1", "union", () => part(0, 10, { seed: 1 })],
  ["capacity is 100000 in one and 99999", "union", () => part(0, 10, { capacity: 99_999 })],
  ["errorRate is 0.01 in one and 0.02", "intersection", () => part(0, 10, { errorRate: 0.02 })],
  ["more keys than they were sized for", "union", () => part(1e6, 45_000)],
  ["one has grown", "intersection", () => part(0, 200_000)],
])("refuses when %s, and says how to build parts", (cause, method, makeOther) => {
  const filter = part(0, 60_000);
  const before = filter.export();
  const error = thrownBy(() => filter[method](makeOther()));
  expect(error).toBeInstanceOf(IncompatibleFilterError);
  expect(error.message).toContain(cause);
  expect(error.message).toContain("same options");
  expect(sameBytes(filter.export(), before)).toBe(true);
});

test("refuses what is not a filter", () => {
  expect(() => part(0, 1).union(new Set())).toThrow(TypeError);
});
