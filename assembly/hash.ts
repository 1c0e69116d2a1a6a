// Hash 1 of the saved form. docs/format.md specifies it, and it can never change.
import { parseDecimal, parsedInteger } from "./decimal";
import { HASHES } from "./layout";

export const GOLDEN: u64 = 0x9e3779b97f4a7c15;

// Loaded from memory because V8 rebuilds a vector literal from scalars at every use.
const KEY_MULTIPLIERS = memory.data<u32>([0x85ebca6b, 0xc2b2ae35, 0x7feb352d, 0x846ca68b], 16);
const TAIL_MASKS = memory.data<i64>([-1, -1, 0, 0], 16);

/** The SplitMix64 finaliser: a bijection, so distinct integers never share a hash. */
@inline export function mix(x: u64): u64 {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/**
 * Two independent NH sums over one 16-byte stripe, one in each lane. One sum collides with
 * probability 2^-32 and both with 2^-64, using only the multiply that WebAssembly SIMD has.
 */
@inline function stripeSums(stripe: v128, leftKey: v128, rightKey: v128): v128 {
  const left = i32x4.add(stripe, leftKey);
  const right = i32x4.add(i32x4.shuffle(stripe, stripe, 1, 0, 3, 2), rightKey);
  return i64x2.add(i64x2.extmul_low_i32x4_u(left, right), i64x2.extmul_high_i32x4_u(left, right));
}

/** Not linear: with keys in a progression, changes to three stripes could cancel. */
@inline function nextKey(key: v128): v128 {
  return i32x4.mul(v128.xor(key, i32x4.shr_u(key, 16)), v128.load(KEY_MULTIPLIERS));
}

/**
 * A load that spans several recent stores waits until they have all reached the cache. The facade
 * writes a short key word by word just before it calls, so then the stripe is read the same way.
 */
@inline function loadStripe(at: usize, byWords: bool): v128 {
  if (!byWords) return v128.load(at);
  const low = v128.load32_lane(at, v128.load32_zero(at), 1, 4);
  return v128.load32_lane(at, v128.load32_lane(at, low, 2, 8), 3, 12);
}

/** The expanded seed: the first 32 bytes of a filter's head. */
@unmanaged
export class Hasher {
  positiveKey: u64;
  negativeKey: u64;
  private thirdKey: u64;
  private fourthKey: u64;

  seed(seed: u64): void {
    for (let word: usize = 0; word < 32; word += 8) {
      seed += GOLDEN;
      // A zero lane would stay zero in nextKey.
      store<u64>(changetype<usize>(this) + word, mix(seed) | 0x100000001);
    }
  }

  @inline integer(value: u64, negative: bool): u64 {
    return mix(value ^ select<u64>(this.negativeKey, this.positiveKey, negative));
  }

  @inline bytes(start: usize, length: usize, byWords: bool): u64 {
    let leftKey = v128.load(changetype<usize>(this));
    let rightKey = v128.load(changetype<usize>(this), 16);
    let sums = i64x2.splat(0);
    let rest = length;
    while (rest > 16) {
      sums = i64x2.add(sums, stripeSums(loadStripe(start, byWords), leftKey, rightKey));
      leftKey = nextKey(leftKey);
      rightKey = nextKey(rightKey);
      start += 16;
      rest -= 16;
    }
    const tail = v128.and(loadStripe(start, byWords), v128.load(TAIL_MASKS + 16 - rest));
    sums = i64x2.add(sums, stripeSums(tail, leftKey, rightKey));
    const first = <u64>i64x2.extract_lane(sums, 0) + <u64>length;
    return mix((first ^ (first >> 32)) * GOLDEN + <u64>i64x2.extract_lane(sums, 1));
  }

  /** A key is its text, so canonical decimal text hashes as the integer it spells. */
  @inline text(start: usize, length: usize, byWords: bool): u64 {
    const first = <u32>load<u8>(start);
    // One comparison covers "-" and the digits; parseDecimal rejects the "." and "/" between them.
    if (length <= 20 && first - 0x2d <= 0x39 - 0x2d && parseDecimal(start, length)) {
      return this.integer(parsedInteger, first == 0x2d);
    }
    return this.bytes(start, length, byWords);
  }

  @inline storeInteger(index: usize, value: u64, negative: bool): void {
    store<u64>(index << 3, this.integer(value, negative), HASHES);
  }

  @inline storeText(index: usize, start: usize, length: usize): void {
    store<u64>(index << 3, this.text(start, length, false), HASHES);
  }
}

@inline export function storedHash(index: usize): u64 {
  return load<u64>(index << 3, HASHES);
}
