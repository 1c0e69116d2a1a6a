// HighwayHash-128, by Alakuijala, Cox and Wassenberg, under Redisson's fixed key.
// The state is four vectors A, B, X and Y of four u64 lanes, each held as two halves.
import { storeHash } from "./head";

/** The initial X, the initial Y and the key. */
const CONSTANTS = memory.data<u64>(
  [
    0xdbe6d5d5fe4cce2f, 0xa4093822299f31d0, 0x13198a2e03707344, 0x243f6a8885a308d3,
    0x3bd39e10cb0ef593, 0xc0acf169b5f18a8c, 0xbe5466cf34e90c6c, 0x452821e638d01377,
    0x9e3779b97f4a7c15, 0xf39cc0605cedc834, 0x1082276bf3a27251, 0xf86c6a11d0c18e95,
  ],
  16,
);
const ZIPPER = memory.data<u8>([3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7], 16);
const TAIL_MASKS = memory.data<i64>([-1, -1, -1, -1, 0, 0, 0, 0], 16);
/** The state between the pieces of a long key. */
const SAVED = memory.data(128, 16);
const FINAL_ROUNDS: usize = 6;

@inline function swapHalves(lanes: v128): v128 {
  return i32x4.shuffle(lanes, lanes, 1, 0, 3, 2);
}

@inline function lowTimesHigh(left: v128, right: v128): v128 {
  return i64x2.extmul_low_i32x4_u(i32x4.shuffle(left, left, 0, 2, 0, 2), i32x4.shuffle(right, right, 1, 3, 1, 3));
}

@inline function rotateHalves(lanes: v128, bits: i32): v128 {
  return v128.or(i32x4.shl(lanes, bits), i32x4.shr_u(lanes, 32 - bits));
}

/** The upper half of the block that stands for the last 1 to 31 bytes. */
@inline function upperTail(at: usize, rest: usize): v128 {
  const whole = rest & ~3;
  if (rest >= 16) {
    const words = v128.and(v128.load(at, 16), v128.load(TAIL_MASKS + 48 - whole));
    return i32x4.replace_lane(words, 3, load<i32>(at + rest - 4));
  }
  const odd = rest & 3;
  const word = <i32>load<u8>(at + whole) | (<i32>load<u8>(at + whole + (odd >> 1)) << 8) | (<i32>load<u8>(at + rest - 1) << 16);
  return i32x4.replace_lane(i32x4.splat(0), 0, select<i32>(word, 0, odd));
}

/** Hashes a key's next piece. All but the last are whole blocks of 32 bytes. */
export function highway(index: usize, at: usize, length: usize, isFirst: bool, isLast: bool): void {
  const state = isFirst ? CONSTANTS : SAVED;
  let x0 = v128.load(state);
  let x1 = v128.load(state, 16);
  let y0 = v128.load(state, 32);
  let y1 = v128.load(state, 48);
  let a0 = v128.load(state, 64);
  let a1 = v128.load(state, 80);
  let b0 = v128.load(SAVED, 96);
  let b1 = v128.load(SAVED, 112);
  if (isFirst) {
    b0 = v128.xor(y0, swapHalves(a0));
    b1 = v128.xor(y1, swapHalves(a1));
    a0 = v128.xor(x0, a0);
    a1 = v128.xor(x1, a1);
  }

  // Blocks, the tail and the final rounds share one loop, which keeps the state in registers.
  const zipper = v128.load(ZIPPER);
  for (let rounds = ((length + 31) >> 5) + (isLast ? FINAL_ROUNDS : 0); rounds > 0; rounds--) {
    let w0: v128;
    let w1: v128;
    if (length == 0) {
      w0 = swapHalves(a1);
      w1 = swapHalves(a0);
    } else if (length >= 32) {
      w0 = v128.load(at);
      w1 = v128.load(at, 16);
      at += 32;
      length -= 32;
    } else {
      a0 = i64x2.add(a0, i32x4.splat(<i32>length));
      a1 = i64x2.add(a1, i32x4.splat(<i32>length));
      b0 = rotateHalves(b0, <i32>length);
      b1 = rotateHalves(b1, <i32>length);
      w0 = v128.and(v128.load(at), v128.load(TAIL_MASKS + 32 - (length & ~3)));
      w1 = upperTail(at, length);
      length = 0;
    }
    b0 = i64x2.add(b0, i64x2.add(x0, w0));
    b1 = i64x2.add(b1, i64x2.add(x1, w1));
    x0 = v128.xor(x0, lowTimesHigh(b0, a0));
    x1 = v128.xor(x1, lowTimesHigh(b1, a1));
    a0 = i64x2.add(a0, y0);
    a1 = i64x2.add(a1, y1);
    y0 = v128.xor(y0, lowTimesHigh(a0, b0));
    y1 = v128.xor(y1, lowTimesHigh(a1, b1));
    a0 = i64x2.add(a0, i8x16.swizzle(b0, zipper));
    a1 = i64x2.add(a1, i8x16.swizzle(b1, zipper));
    b0 = i64x2.add(b0, i8x16.swizzle(a0, zipper));
    b1 = i64x2.add(b1, i8x16.swizzle(a1, zipper));
  }

  if (isLast) {
    const sums = i64x2.add(i64x2.add(a0, x0), i64x2.add(b1, y1));
    storeHash(index, i64x2.extract_lane(sums, 0), i64x2.extract_lane(sums, 1) & i64.MAX_VALUE);
    return;
  }
  v128.store(SAVED, x0);
  v128.store(SAVED, x1, 16);
  v128.store(SAVED, y0, 32);
  v128.store(SAVED, y1, 48);
  v128.store(SAVED, a0, 64);
  v128.store(SAVED, a1, 80);
  v128.store(SAVED, b0, 96);
  v128.store(SAVED, b1, 112);
}
