const TAIL_MASKS = memory.data<i64>([-1, -1, 0, 0], 16);

// A pair of bytes is wrong if three tables, looked up by its first three nibbles, share a bit
// (Keiser and Lemire, "Validating UTF-8 in less than one instruction per byte", 2021).
const UNFINISHED: u8 = 1;
const STRAY: u8 = 2;
const OVERLONG_3: u8 = 4;
const PAST_UNICODE: u8 = 8;
const SURROGATE: u8 = 16;
const OVERLONG_2: u8 = 32;
/** 0x80 to 0x8f after 0xf0, which is overlong, or after 0xf5 and up. */
const LOW_AFTER_4: u8 = 64;
/** Right only as the third or the fourth byte of a character. */
const TWO_TRAILING: u8 = 128;

const ANY = UNFINISHED | STRAY | TWO_TRAILING;
const PAST = ANY | PAST_UNICODE | LOW_AFTER_4;
const TRAILING = STRAY | OVERLONG_2 | TWO_TRAILING;

const FIRST_HIGH = memory.data<u8>([
  STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY, STRAY,
  TWO_TRAILING, TWO_TRAILING, TWO_TRAILING, TWO_TRAILING,
  UNFINISHED | OVERLONG_2, UNFINISHED, UNFINISHED | OVERLONG_3 | SURROGATE, UNFINISHED | PAST_UNICODE | LOW_AFTER_4,
], 16);
const FIRST_LOW = memory.data<u8>([
  ANY | OVERLONG_2 | OVERLONG_3 | LOW_AFTER_4, ANY | OVERLONG_2, ANY, ANY, ANY | PAST_UNICODE,
  PAST, PAST, PAST, PAST, PAST, PAST, PAST, PAST, PAST | SURROGATE, PAST, PAST,
], 16);
const SECOND_HIGH = memory.data<u8>([
  UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED,
  TRAILING | OVERLONG_3 | LOW_AFTER_4, TRAILING | OVERLONG_3 | PAST_UNICODE,
  TRAILING | SURROGATE | PAST_UNICODE, TRAILING | SURROGATE | PAST_UNICODE,
  UNFINISHED, UNFINISHED, UNFINISHED, UNFINISHED,
], 16);

/** The address of the first byte that shows the text not to be UTF-8, or `end`. An unfinished text has its last. */
export function firstInvalidByte(at: usize, end: usize): usize {
  let before = i8x16.splat(0);
  // The zeros after the text show a character that it leaves unfinished.
  for (; at <= end; at += 16) {
    const bytes = v128.and(v128.load(at), v128.load(TAIL_MASKS + 16 - min<usize>(end - at, 16)));
    if (i8x16.bitmask(v128.or(bytes, before)) == 0) continue;
    const oneBack = i8x16.shuffle(before, bytes, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
    const twoBack = i8x16.shuffle(before, bytes, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29);
    const threeBack = i8x16.shuffle(before, bytes, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28);
    const byFirst = v128.and(
      i8x16.swizzle(v128.load(FIRST_HIGH), i8x16.shr_u(oneBack, 4)),
      i8x16.swizzle(v128.load(FIRST_LOW), v128.and(oneBack, i8x16.splat(15))),
    );
    const wrong = v128.and(byFirst, i8x16.swizzle(v128.load(SECOND_HIGH), i8x16.shr_u(bytes, 4)));
    // The top bit is left where a lead of three or four bytes lies that far back.
    const deep = v128.or(i8x16.sub_sat_u(twoBack, i8x16.splat(0x60)), i8x16.sub_sat_u(threeBack, i8x16.splat(0x70)));
    const faults = v128.xor(wrong, v128.and(deep, i8x16.splat(-0x80)));
    if (v128.any_true(faults)) return min<usize>(at + ctz(i8x16.bitmask(i8x16.ne(faults, i8x16.splat(0)))), end - 1);
    before = bytes;
  }
  return end;
}
