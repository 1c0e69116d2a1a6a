import fc from "fast-check";
import { expect, test } from "vitest";
import { BloomFilter, LineSplitter, lines } from "../../src/index.ts";
import { utf8 } from "../support/keys.ts";

/** Reads through one buffer, as a file reader would. */
function* batches(bytes, chunkBytes) {
  const splitter = new LineSplitter();
  const buffer = new Uint8Array(chunkBytes);
  for (let at = 0; at < bytes.length; at += chunkBytes) {
    const chunk = bytes.subarray(at, at + chunkBytes);
    buffer.set(chunk);
    yield* splitter.push(buffer.subarray(0, chunk.length));
  }
  yield* splitter.end();
}

test("text cut anywhere gives the keys of the whole", () => {
  const text = fc.string({
    unit: fc.constantFrom("a", "1", "é", "🌸", "\n", "\r\n", "\ufeff"),
    maxLength: 60,
    size: "max",
  });
  const property = fc.property(text.map(utf8), fc.integer({ min: 1, max: 20 }), (bytes, chunkBytes) => {
    expect(BloomFilter.from(batches(bytes, chunkBytes)).export()).toEqual(BloomFilter.from(lines(bytes)).export());
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([1000, 4096, 1 << 20])("errors count lines from the start of the text, in chunks of %d", (chunkBytes) => {
  const bytes = Buffer.from(`${"key\r\n\n".repeat(5000)}${"k".repeat(300_000)}\ncafé\n`, "latin1");
  expect(() => BloomFilter.from(batches(bytes, chunkBytes))).toThrow("Line 10002 is not valid UTF-8");
  expect(() => [...batches(bytes, chunkBytes)]).toThrow("Line 10002 is not valid UTF-8");
});

test("a line can be as long as the limit, and no longer", () => {
  const longest = "k".repeat(16 << 20);
  expect(BloomFilter.from(batches(utf8(`a\n${longest}\r\n`), 65536)).contains(longest)).toBe(true);
  expect(() => [...batches(utf8(`a\n${longest}kkk`), 65536)]).toThrow("Line 2 is longer than the limit of 16 MiB");
  expect(() => [...batches(utf8("k\r".repeat(9 << 20)), 65536)]).toThrow("CR alone");
});
