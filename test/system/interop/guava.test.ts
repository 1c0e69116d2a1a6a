import { execFileSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BloomFilter } from "../../../src/index.ts";
import { GuavaFilter } from "../../../src/interop/index.ts";
import { hex } from "../../interop/vectors.ts";

const jar = process.env.GUAVA_JAR ?? "/usr/share/java/guava.jar";
const root = mkdtempSync(join(tmpdir(), "bloomery-guava-"));
beforeAll(() => {
  execFileSync("javac", ["-cp", jar, "-d", root, fileURLToPath(new URL("Guava.java", import.meta.url))]);
});
afterAll(() => rmSync(root, { recursive: true }));

function lineOf(key) {
  if (typeof key === "string") return `${hex(Buffer.from(key, "utf16le").swap16())}\n`;
  return `${typeof key === "object" ? hex(key) : key}\n`;
}

/** See Guava.java. */
function java(funnel, { size = [], from, other, keys = [], probes = [] }) {
  const folder = mkdtempSync(join(root, "run-"));
  if (from) writeFileSync(join(folder, "in.bin"), from);
  if (other) writeFileSync(join(folder, "other.bin"), other);
  writeFileSync(join(folder, "keys.txt"), Array.from(keys, lineOf).join(""));
  writeFileSync(join(folder, "probes.txt"), Array.from(probes, lineOf).join(""));
  const args = ["-cp", [jar, root].join(delimiter), "Guava", folder, funnel, ...size.map(String)];
  const [put, found, rate, count] = execFileSync("java", args, { encoding: "utf8", maxBuffer: 1e8 }).split("\n");
  return { put, found, rate: Number(rate), count: Number(count), bytes: readFileSync(join(folder, "out.bin")) };
}

const same = (ours, theirs) => Buffer.compare(Buffer.from(ours), Buffer.from(theirs)) === 0;
const share = (flags) => flags.reduce((sum, flag) => sum + flag, 0) / flags.length;

const unit = fc.oneof(fc.nat(127), fc.nat(0xffff), fc.integer({ min: 0xd800, max: 0xdfff }));
const strings = fc.oneof(
  fc.string({ unit: unit.map((code) => String.fromCharCode(code)), maxLength: 50, size: "max" }),
  fc.string({ unit: "grapheme", maxLength: 30 }),
  fc.uuid(),
);

// New keys in every run. A failure's title holds the seed that repeats it.
const seed = Number(process.env.SEED ?? randomInt(2 ** 31));

describe.each([
  ["integer", fc.integer()],
  ["long", fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)],
  ["stringUtf8", strings],
  ["unencodedChars", strings],
  ["byteArray", fc.uint8Array({ maxLength: 100, size: "max" })],
])(`%s, SEED=${seed}`, (funnel, arbitrary) => {
  const all = fc.sample(arbitrary, { seed, numRuns: 9000, unbiased: true });
  const [first, second] = [all.slice(0, 3000), all.slice(3000, 6000)];
  if (funnel.match(/string|Chars/)) first.push("é😀x".repeat(40_000));
  // At this rate, the Guava that Debian has and the newer one pick the same number of hashes.
  const options = { capacity: 4000 + (seed % 2000), errorRate: 0.03, funnel };

  test("extends a filter that Java made, as Java does", () => {
    const made = java(funnel, { size: [options.capacity, options.errorRate], keys: first });
    const extended = java(funnel, { from: made.bytes, keys: second, probes: all });
    const filter = GuavaFilter.import(made.bytes, { funnel });
    expect(second.map((key) => Number(filter.add(key))).join("")).toBe(extended.put);
    expect(filter.containsMany(all).join("")).toBe(extended.found);
    expect(same(filter.export(), extended.bytes)).toBe(true);
    expect(filter.info().count).toBe(extended.count);
    expect(filter.info().currentErrorRate / extended.rate).toBeCloseTo(1, 12);
  });

  test("makes filters that Java reads and merges", () => {
    const [left, right] = [first, second].map((keys) => {
      const filter = new GuavaFilter(options);
      filter.addMany(keys);
      return filter;
    });
    const merged = java(funnel, { from: left.export(), other: right.export(), keys: first, probes: all });
    expect(merged.put).not.toContain("1");
    expect(left.union(right).containsMany(all).join("")).toBe(merged.found);
    expect(same(left.union(right).export(), merged.bytes)).toBe(true);
  });
});

describe("the textbook experiments", () => {
  const longs = (from) => new Int32Array(1e6).map((_, index) => from + index);

  test.each([
    [0.01, 9_585_088, 7],
    [0.001, 14_377_600, 10],
    [undefined, 7_298_496, 5],
  ])("a million longs at %s take %i bits and %i hashes, with Java's false positives", (errorRate, bits, hashes) => {
    const real = java("long", { size: errorRate ? [1e6, errorRate] : [1e6], keys: longs(0), probes: longs(1e6) });
    const filter = new GuavaFilter({ capacity: 1e6, errorRate, funnel: "long" });
    expect(same(filter.addMany(longs(0)).join(""), real.put)).toBe(true);
    expect(filter.info()).toMatchObject({ bits, hashes, errorRate: errorRate ?? 0.03 });
    expect(same(filter.export(), real.bytes)).toBe(true);
    const found = filter.containsMany(longs(1e6));
    expect(same(found.join(""), real.found)).toBe(true);
    expect(Math.abs(share(found) / (errorRate ?? 0.03) - 1)).toBeLessThan(0.13);
  });

  test("ten times too many strings make Guava say yes to nearly everything, but not BloomFilter", () => {
    const named = (prefix) => Array.from({ length: 100_000 }, (_, index) => `${prefix}-${index}`);
    const [keys, probes] = [named("key"), named("absent")];
    const real = java("stringUtf8", { size: [10_000, 0.01], keys, probes });
    const filter = new GuavaFilter({ capacity: 10_000, errorRate: 0.01, funnel: "stringUtf8" });
    filter.addMany(keys);
    expect(same(filter.containsMany(probes).join(""), real.found)).toBe(true);
    expect(share(filter.containsMany(probes))).toBeGreaterThan(0.99);
    expect(share(BloomFilter.from(keys, { capacity: 10_000, errorRate: 0.01 }).containsMany(probes))).toBeLessThan(
      0.0113,
    );
  });
});
