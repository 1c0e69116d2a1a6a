// What the encodings share: integers as text, and the characters of UTF-8.

/** Transcoded keys are hashed in pieces of this size, so that any length needs no more room. */
export const PIECE_BYTES: usize = 2048;
export const PIECE = memory.data(2048 + 128, 16);

/** Where `printDecimal` ends its text. */
export const DECIMAL_END = memory.data(24 + 64, 8) + 24;

/** Returns the start of the text. */
export function printDecimal(value: u64, negative: bool): usize {
  let at = DECIMAL_END;
  let rest = negative ? 0 - value : value;
  // Nine digits at a time, because 32-bit division by a constant is a multiplication.
  while (rest > <u64>u32.MAX_VALUE) {
    const upper = rest / 1000000000;
    let part = <u32>(rest - upper * 1000000000);
    for (let digit = 0; digit < 9; digit++) {
      store<u8>(--at, 0x30 + (part % 10));
      part /= 10;
    }
    rest = upper;
  }
  let part = <u32>rest;
  do {
    store<u8>(--at, 0x30 + (part % 10));
    part /= 10;
  } while (part > 0);
  if (negative) store<u8>(--at, 0x2d);
  return at;
}

/** The first `count` bytes at an address as a word, padded with zeros. `count` is below 8. */
@inline export function tailWord(at: usize, count: usize): u64 {
  return load<u64>(at) & (((<u64>1) << (<u64>count << 3)) - 1);
}

/** The length of the character that starts with a byte from 0xc0 up. */
@inline export function sequenceLength(lead: u32): usize {
  return clz(~(lead << 24));
}

/** The code point of a character of 2 to 4 bytes, which may be a lone surrogate. */
@inline export function codePointAt(at: usize, length: usize): u32 {
  let point = <u32>load<u8>(at) & (0x7f >> <u32>length);
  for (let next: usize = 1; next < length; next++) point = (point << 6) | (load<u8>(at + next) & 0x3f);
  return point;
}

@inline export function highSurrogate(point: u32): u32 {
  return 0xd7c0 + (point >> 10);
}

@inline export function lowSurrogate(point: u32): u32 {
  return 0xdc00 | (point & 0x3ff);
}
