// What the kernel of every filter kind that uses our own hash and saved form has in common.
import { Hasher } from "./hash";
import { hashPacked, hashTagged } from "./keys";
import { REPORT, TAG_INT64, TEXT, VALUES } from "./layout";

export function seedHash(hasher: Hasher, seed: u32): void {
  hasher.seed(seed);
}

export function hashKeys(hasher: Hasher, count: usize): void {
  hashTagged<Hasher>(hasher, count);
}

export function hashIntegers(hasher: Hasher, count: usize, tag: i32): void {
  hashPacked<Hasher>(hasher, count, tag);
}

/** The hash of a range under the previous checksum as its seed, so that pieces chain. */
export function checksum(previous: u64, start: usize, length: usize): u64 {
  const hasher = changetype<Hasher>(REPORT);
  hasher.seed(previous);
  return hasher.bytes(start, length);
}

@inline export function hashOfNumber(hasher: Hasher, key: f64): u64 {
  const value = <i64>key;
  return hasher.integer(value, value < 0);
}

/** `tag` is the length of the key at TEXT, or the tag of the 64-bit integer at VALUES. */
@inline export function hashOfStaged(hasher: Hasher, tag: i32): u64 {
  if (tag >= 0) return hasher.text(TEXT, tag);
  return hasher.integer(load<u64>(VALUES), tag == TAG_INT64);
}
