import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BloomFilter, CorruptFilterError, FilterFullError } from "../../src/index.ts";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "../../src/interop/index.ts";
import { fixture } from "./vectors.ts";

const keys = new Int32Array(1500).map((_, index) => index);

describe.each([
  ["guava/merge-a.bin", 6, (bytes) => GuavaFilter.import(bytes, { funnel: "long" })],
  ["redisbloom/default.bin", 179, (bytes) => RedisBloomFilter.import(bytes)],
  ["redisbloom/legacy-32bit.bin", 179, (bytes) => RedisBloomFilter.import(bytes)],
  ["redisbloom/full.bin", 73, (bytes) => RedisBloomFilter.import(bytes)],
])("%s", (file, headerBytes, read) => {
  const saved = fixture(file);

  test("is refused when cut at any offset", () => {
    for (let length = 0; length < saved.length; length++) {
      expect(() => read(saved.subarray(0, length))).toThrow(CorruptFilterError);
    }
  });

  test("is read from an ArrayBuffer, and from a view at an odd offset", () => {
    expect(read(saved.slice().buffer).export()).toEqual(saved);
    expect(read(Uint8Array.of(9, ...saved).subarray(1)).export()).toEqual(saved);
  });

  test("with a changed header is refused, or works and stays in its own memory", () => {
    const change = fc.tuple(fc.nat(headerBytes - 1), fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(255)));
    let accepted = 0;
    const holds = (changes) => {
      const bytes = saved.slice();
      for (const [at, byte] of changes) bytes[at] = byte;
      let filter: GuavaFilter | RedisBloomFilter;
      try {
        filter = read(bytes);
      } catch (error) {
        expect(error).toBeInstanceOf(CorruptFilterError);
        return;
      }
      accepted++;
      const exported = filter.export();
      expect(Buffer.compare(exported, bytes.subarray(0, exported.length))).toBe(0);
      const neighbour = new BloomFilter({ capacity: 2000 });
      let added = keys.length;
      try {
        filter.addMany(keys);
      } catch (error) {
        expect(error).toBeInstanceOf(FilterFullError);
        added = error.results.length;
      }
      expect(filter.containsMany(keys.subarray(0, added)).includes(0)).toBe(false);
      expect(neighbour.info().fill).toBe(0);
      filter.dispose();
      neighbour.dispose();
    };
    fc.assert(fc.property(fc.array(change, { minLength: 1, maxLength: 2 }), holds), { seed: 14, numRuns: 600 });
    expect(accepted).toBeGreaterThan(10);
  });
});

test.each([
  () => new GuavaFilter({ capacity: 10, funnel: "stringUtf8" }),
  () => new RedisBloomFilter(),
  () => new RedissonFilter({ capacity: 10, errorRate: 0.01, codec: "Kryo5Codec" }),
])("a disposed filter throws (%#)", (create) => {
  const filter = create();
  filter.dispose();
  filter.dispose();
  for (const method of ["add", "contains", "info", "export", "clone"]) {
    expect(() => filter[method]("a")).toThrow(/disposed/);
  }
  expect(() => filter.containsMany(["a"])).toThrow(/disposed/);
});
