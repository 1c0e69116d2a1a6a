// Filters of more than 2^31 or 2^32 bits, against the positions that the real systems set.
import { expect, test } from "vitest";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "../../../src/interop/index.ts";
import { hex, json, keysOf, setBitsOf } from "../../interop/vectors.ts";

function fill(filter, vector) {
  const keys = keysOf(vector.keys, vector.keyType);
  filter.addMany(keys.slice(10));
  for (const key of keys.slice(0, 10)) filter.add(key);
  expect(filter.containsMany(keys)).not.toContain(0);
  expect(keys.map((key) => filter.contains(key))).not.toContain(false);
  expect(filter.info().count).toBe(keys.length);
  return filter;
}

test.each(json("guava/cases.json").huge)("Guava, strategy $strategy", (vector) => {
  const empty = Buffer.alloc(6 + 8 * vector.words);
  empty.set([vector.strategy, vector.k]);
  empty.writeInt32BE(vector.words, 2);
  const filter = fill(GuavaFilter.import(empty, { funnel: vector.funnel }), vector);
  expect(setBitsOf(filter.export().subarray(6), 56n)).toEqual(vector.setBits);
});

test.each(json("redisbloom/cases.json").huge)("RedisBloom", (vector) => {
  const [errorRate, capacity] = vector.reserve.map(Number);
  const chunks = fill(new RedisBloomFilter({ capacity, errorRate }), vector).exportChunks();
  expect(chunks.map(([iterator, { length }]) => ({ iterator, length }))).toEqual(vector.chunks);
  const [[, header]] = chunks;
  expect(hex(header)).toBe(vector.header);
  expect(setBitsOf(new Uint8Array(header.buffer, header.length), 0n)).toEqual(vector.setBits);
});

test.each(json("redisson/cases.json").huge)("Redisson", (vector) => {
  const size = { capacity: vector.expectedInsertions, errorRate: vector.falseProbability };
  const filter = fill(new RedissonFilter({ ...size, codec: vector.codec }), vector);
  expect(filter.config).toEqual(vector.config);
  expect(setBitsOf(filter.export(), 7n)).toEqual(vector.indexes.flat().sort((a, b) => a - b));
});
