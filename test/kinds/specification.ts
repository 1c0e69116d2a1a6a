// Kinds 2 to 4 of docs/format.md put into code without the library.
import { hashKey, mix, stageContains } from "../support/specification.ts";

export const GOLDEN = 0x9e3779b97f4a7c15n;
export const u64 = (value) => BigInt.asUintN(64, value);
const reduce = (value, range) => ((value >> 32n) * range) >> 32n;

function field(payload, index, width) {
  let value = 0n;
  for (let bit = 0n; bit < width; bit++) {
    const at = Number(index * width + bit);
    value |= BigInt((payload[at >> 3] >> (at & 7)) & 1) << bit;
  }
  return value;
}

/** How many adds of the key the filter records. It is present if there are any. */
export function cuckooAdds({ seed, parameters, payload }, key) {
  const [buckets, width, , counted] = parameters.slice(2).map(BigInt);
  const hash = hashKey(seed, key);
  const fingerprint = (((hash & 0xffffffffn) * (2n ** width - 1n)) >> 32n) + 1n;
  const first = reduce(hash, buckets);
  const second = ((reduce(u64(fingerprint * fingerprint * GOLDEN), buckets) | 1n) + buckets - first) % buckets;
  const slots = [first, second]
    .flatMap((bucket) => [0n, 1n, 2n, 3n].map((index) => 4n * bucket + index))
    .filter((slot) => field(payload, slot, width) === fingerprint);
  let adds = slots.length;
  for (let at = payload.length - 8 * Number(counted); at < payload.length; at += 8) {
    if (slots.includes(BigInt(payload.readUInt32LE(at + 4)))) adds += payload.readUInt32LE(at);
  }
  return adds;
}

export function fuseContains({ seed, parameters, payload }, key) {
  const [keys, width, segments, length, salt] = parameters.slice(1).map(BigInt);
  if (keys === 0n) return false;
  const hash = hashKey(seed, key);
  const spread = salt === 0n ? u64(hash * GOLDEN) : mix(u64(hash + mix(salt)));
  const first = reduce(spread, (segments - 2n) * length);
  const second = (first + length) ^ ((spread >> 18n) & (length - 1n));
  const third = (first + 2n * length) ^ (spread & (length - 1n));
  const [a, b, c] = [first, second, third].map((cell) => field(payload, cell, width));
  return (a ^ b ^ c) === hash >> (64n - width);
}

export function windowContains({ seed, parameters, payload }, key, time) {
  const [, , window, origin] = parameters;
  const current = Math.floor((time - origin) / (window / 4));
  const hash = hashKey(seed, key);
  for (let at = 4, offset = 0; at < parameters.length; at += 6) {
    const [slice, , , , blocks, probes] = parameters.slice(at);
    if (slice > current - 5 && stageContains(payload, offset, blocks, probes, hash)) return true;
    offset += 64 * blocks;
  }
  return false;
}
