// MurmurHash3 x64 128 with seed 0, by Austin Appleby.
import { storeHash } from "./head";
import { tailWord } from "./text";

const C1: u64 = 0x87c37b91114253d5;
const C2: u64 = 0x4cf5ad432745937f;

/** The state between the pieces of a long key. */
let savedFirst: u64 = 0;
let savedSecond: u64 = 0;

@inline function scrambleFirst(word: u64): u64 {
  return rotl<u64>(word * C1, 31) * C2;
}

@inline function scrambleSecond(word: u64): u64 {
  return rotl<u64>(word * C2, 33) * C1;
}

@inline function avalanche(x: u64): u64 {
  x = (x ^ (x >> 33)) * 0xff51afd7ed558ccd;
  x = (x ^ (x >> 33)) * 0xc4ceb9fe1a85ec53;
  return x ^ (x >> 33);
}

@inline function finish(index: usize, first: u64, second: u64, length: u64): void {
  first ^= length;
  second ^= length;
  first += second;
  second = avalanche(second + first);
  first = avalanche(first) + second;
  storeHash(index, first, (second + first) & <u64>i64.MAX_VALUE);
}

/** Hashes a key of up to eight bytes. */
@inline export function murmur3Word(index: usize, word: u64, length: u64): void {
  finish(index, scrambleFirst(word), 0, length);
}

/** Hashes a key's next piece, after `before` earlier bytes. All but the last are whole blocks. */
export function murmur3(index: usize, at: usize, length: usize, before: usize, isLast: bool): void {
  let first: u64 = before ? savedFirst : 0;
  let second: u64 = before ? savedSecond : 0;
  for (const end = at + (length & ~15); at < end; at += 16) {
    first = (rotl<u64>(first ^ scrambleFirst(load<u64>(at)), 27) + second) * 5 + 0x52dce729;
    second = (rotl<u64>(second ^ scrambleSecond(load<u64>(at, 8)), 31) + first) * 5 + 0x38495ab5;
  }
  if (!isLast) {
    savedFirst = first;
    savedSecond = second;
    return;
  }
  const tail = tailWord(at + (length & 8), length & 7);
  first ^= scrambleFirst(select<u64>(load<u64>(at), tail, length & 8));
  second ^= scrambleSecond(select<u64>(tail, 0, length & 8));
  finish(index, first, second, before + length);
}
