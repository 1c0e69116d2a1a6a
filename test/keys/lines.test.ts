import { isUtf8 } from "node:buffer";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BloomFilter, lines } from "../../src/index.ts";
import { range, sameBytes, utf8 } from "../support/keys.ts";

const text = (bytes) => Buffer.from(bytes).toString();

test.each([
  ["LF", "a\nbé\n42\n"],
  ["CRLF", "a\r\nbé\r\n42\r\n"],
  ["CR CR LF", "a\r\r\nbé\r\r\n42\r\r\n"],
  ["no last newline", "a\nbé\n42"],
  ["a last CR without its LF", "a\r\nbé\r\n42\r"],
  ["a byte-order mark", "\ufeffa\nbé\n42\n"],
  ["empty lines", "\n\r\na\n\n\nbé\r\n\r\n42\n\n"],
])("%s gives the filter of the clean keys", (_, file) => {
  expect(BloomFilter.from(lines(utf8(file))).export()).toEqual(BloomFilter.from(["a", "bé", 42]).export());
});

test("splits and selects as string functions do, across pieces and long lines", () => {
  const run = fc.tuple(
    fc.constantFrom("", "x", " a\tb ", "東京🌸", "a\rb", "y".repeat(63), "é".repeat(5000)),
    fc.constantFrom("\n", "\r\n"),
    fc.constantFrom(1, 3, 1100),
  );
  const long = fc.tuple(
    fc.integer({ min: 262_140, max: 262_147 }).map((length) => "z".repeat(length)),
    fc.constantFrom("\n", "\r\n", ""),
    fc.constant(1),
  );
  const property = fc.property(
    fc.array(fc.oneof({ arbitrary: run, weight: 5 }, { arbitrary: long, weight: 1 }), { maxLength: 5 }),
    (runs) => {
      const file = runs.map(([key, end, times]) => (key + end).repeat(key.length > 100 ? 1 : times)).join("");
      const keys = file.split(/\r?\n/).filter(Boolean);
      const batch = lines(utf8(file));
      expect(batch.size).toBe(keys.length);
      expect(sameBytes(BloomFilter.from(batch).export(), BloomFilter.from(keys).export())).toBe(true);
      const flags = Uint8Array.from(keys, (_, index) => index % 3 === 0);
      for (const wanted of [0, 1]) {
        const expected = keys.filter((_, index) => flags[index] === wanted).map((key) => `${key}\n`);
        expect(text(batch.select(flags, wanted)) === expected.join("")).toBe(true);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("carries on when the filter moves to another memory", () => {
  const keys = range(700_000, (index) => `line ${index}`);
  const filter = new BloomFilter({ capacity: 10, errorRate: 1e-12 });
  expect(filter.addMany(lines(utf8(keys.join("\n")))).includes(0)).toBe(false);
  expect(filter.containsMany(keys).includes(0)).toBe(false);
});

test("select checks its arguments", () => {
  const batch = lines(utf8("a\nb\n"));
  expect(text(batch.select(new Uint8Array([0, 1]), true))).toBe("b\n");
  expect(() => batch.select(new Uint8Array(3), true)).toThrow(/flags.length must be 2/);
  expect(() => batch.select([0, 1], true)).toThrow(TypeError);
  expect(() => batch.select(new Uint8Array(2))).toThrow(/wanted/);
  const bytes = utf8("a\nb\n    ");
  expect(() => lines(bytes.subarray(0, 4)).select(new Uint8Array(2), 0, bytes)).toThrow(/into/);
  expect(() => lines("a\nb")).toThrow(TypeError);
});

test.each([
  ["UTF-16", Buffer.from("\ufeffa\r\nb", "utf16le")],
  ["UTF-16", Buffer.from("\ufeffa\r\nb", "utf16le").swap16()],
  ["UTF-16", Buffer.from("a\r\nb", "utf16le")],
  ["gzip", gzipSync("a\nb\n")],
  ["CR alone", utf8("a\rb\r")],
  ["Line 3 is not valid UTF-8", Buffer.from("a\n\ncafé\n", "latin1")],
  ["Line 2 is not valid UTF-8", Buffer.from(`a\n${"é".repeat(300_000)}`, "latin1")],
])("names the cause: %s", (cause, bytes) => {
  expect(() => new BloomFilter().addMany(lines(bytes))).toThrow(cause);
});

test("accepts exactly the bytes that are UTF-8", () => {
  const edges = [0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5];
  const disagreements = range(16 ** 4, (index) =>
    Uint8Array.of(0x61, ...range(4, (at) => edges[(index >> (4 * at)) & 15])),
  ).filter((bytes) => {
    try {
      return lines(bytes).size !== 1 || !isUtf8(bytes);
    } catch (error) {
      return isUtf8(bytes) || !(error instanceof TypeError);
    }
  });
  expect(disagreements).toEqual([]);
});
