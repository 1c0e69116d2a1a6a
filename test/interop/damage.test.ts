import { describe, expect, test } from "vitest";
import { CorruptFilterError, FilterFullError } from "../../src/index.ts";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "../../src/interop/index.ts";
import { integers, ones, thrownBy } from "../support/keys.ts";
import { fixture } from "./vectors.ts";

describe.each([
  ["guava/merge-a.bin", (bytes) => GuavaFilter.import(bytes, { funnel: "long" })],
  ["redisbloom/default.bin", (bytes) => RedisBloomFilter.import(bytes)],
  ["redisbloom/legacy-32bit.bin", (bytes) => RedisBloomFilter.import(bytes)],
  ["redisbloom/full.bin", (bytes) => RedisBloomFilter.import(bytes)],
])("%s", (file, read) => {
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

test("a Guava filter that went through a string is refused, though its header survives", () => {
  const saved = fixture("guava/merge-a.bin");
  const spoiled = Buffer.from(Buffer.from(saved).toString());
  expect([...spoiled.subarray(0, 6)]).toEqual([...saved.subarray(0, 6)]);
  expect(() => GuavaFilter.import(spoiled, { funnel: "long" })).toThrow(/read as text/);
  expect(GuavaFilter.import(Buffer.concat([saved, spoiled]), { funnel: "long" }).export()).toEqual(saved);
});

describe("a RedisBloom dump of 2 kB that asks to grow to 50 MB", () => {
  const original = new RedisBloomFilter({ capacity: 1000, expansion: 32768 });
  const keys = integers(0, 1100);
  original.addMany(keys.subarray(0, 900));
  const dump = original.export();

  test("is full by default, also as a clone, and loses nothing", () => {
    const filter = RedisBloomFilter.import(dump).clone();
    const error = thrownBy(() => filter.addMany(keys));
    expect(error).toBeInstanceOf(FilterFullError);
    expect(error.message).toMatch(/expansion 32768.*maxBytes/);
    expect(ones(filter.containsMany(keys.subarray(0, error.results.length)))).toBe(error.results.length);
  });

  test("grows within maxBytes, as the filter that a caller made does", () => {
    for (const filter of [RedisBloomFilter.import(dump, { maxBytes: 6e7 }), original.clone()]) {
      filter.addMany(keys);
      expect(filter.info().stages).toBe(2);
    }
    expect(() => RedisBloomFilter.import(dump, { maxBytes: 100 })).toThrow(CorruptFilterError);
    expect(() => RedisBloomFilter.import(dump, { maxBytes: -1 })).toThrow(RangeError);
  });
});

describe("a Redisson filter", () => {
  const codec = "LongCodec";

  test("that is large and empty needs maxBytes, and with one key does not", () => {
    const filter = new RedissonFilter({ capacity: 2e7, errorRate: 0.01, codec });
    const options = { config: filter.config, codec };
    expect(() => RedissonFilter.import(null, options)).toThrow(/asks for 23962646 bytes.*maxBytes/);
    expect(
      RedissonFilter.import(null, { ...options, maxBytes: Infinity })
        .clone()
        .export().length,
    ).toBe(0);
    filter.add(1);
    expect(RedissonFilter.import(filter.export(), options).contains(1)).toBe(true);
  });

  test("that lacks a hundredth of its bitmap is refused", () => {
    const filter = new RedissonFilter({ capacity: 10_000, errorRate: 0.01, codec });
    filter.addMany(integers(0, 10_000));
    const bitmap = filter.export();
    const cut = bitmap.subarray(0, 0.99 * bitmap.length);
    expect(() => RedissonFilter.import(cut, { config: filter.config, codec })).toThrow(/cut short/);
  });

  test.each([0.5, 0.01, 1e-9])("that is whole is accepted at every fill, at a rate of %d", (errorRate) => {
    for (let first = 0; first < 3000; first += 100) {
      using filter = new RedissonFilter({ capacity: 1000, errorRate, codec });
      for (let key = first; key < first + 100; key++) {
        filter.add(key);
        using copy = RedissonFilter.import(filter.export(), { config: filter.config, codec });
        expect(copy.contains(key)).toBe(true);
      }
    }
  });
});
