// Fields of any width, packed from the low bit of each byte up. Each access spans eight bytes,
// so an array of them needs that much padding.

/** At least 57 bits from `bit` on, and all 64 when it starts a byte. */
@inline export function bitsAt(start: usize, bit: u64): u64 {
  return load<u64>(start + <usize>(bit >> 3)) >> (bit & 7);
}

@inline export function flipBits(start: usize, bit: u64, flips: u64): void {
  const at = start + <usize>(bit >> 3);
  store<u64>(at, load<u64>(at) ^ (flips << (bit & 7)));
}

/** Maps the top 32 bits of a hash evenly to 0 .. range - 1. */
@inline export function reduce(hash: u64, range: u32): u32 {
  return <u32>(((hash >> 32) * range) >> 32);
}
