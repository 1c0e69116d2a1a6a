// MurmurHash64A and MurmurHash2, by Austin Appleby.
import { tailWord } from "./text";

const M64: u64 = 0xc6a4a7935bd1e995;
const M32: u32 = 0x5bd1e995;

@inline function fold(x: u64): u64 {
  return x ^ (x >> 47);
}

@inline export function murmur64A(at: usize, length: usize, seed: u64): u64 {
  let hash = seed ^ (<u64>length * M64);
  for (const end = at + (length & ~7); at < end; at += 8) hash = (hash ^ (fold(load<u64>(at) * M64) * M64)) * M64;
  hash = select<u64>((hash ^ tailWord(at, length & 7)) * M64, hash, length & 7);
  return fold(fold(hash) * M64);
}

export function murmur2(at: usize, length: usize, seed: u32): u32 {
  let hash = seed ^ <u32>length;
  for (const end = at + (length & ~3); at < end; at += 4) {
    const word = load<u32>(at) * M32;
    hash = (hash * M32) ^ ((word ^ (word >> 24)) * M32);
  }
  if (length & 3) hash = (hash ^ <u32>tailWord(at, length & 3)) * M32;
  hash = (hash ^ (hash >> 13)) * M32;
  return hash ^ (hash >> 15);
}
