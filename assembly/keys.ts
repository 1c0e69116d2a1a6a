// Turns staged keys into HASHES. H is any class with storeInteger and storeText.
import {
  CHUNK_KEYS,
  TAG_INT32,
  TAG_INT64,
  TAG_NUMBER,
  TAG_SPAN,
  TAG_UINT32,
  TAGS,
  TEXT,
  VALUES,
} from "./layout";

/**
 * Replaces each string's length in UTF-16 units by its length in the joined UTF-8.
 * False when lone surrogates at the ends of two neighbours fused into one character.
 */
export function measureStrings(count: usize, length: usize): bool {
  // A byte left from earlier text must not pass for part of the last character.
  store<u8>(length, 0, TEXT);
  let at = <usize>TEXT;
  for (let index: usize = 0; index < count; index++) {
    let units = load<i32>(index << 2, TAGS);
    if (units <= 0) continue;
    const start = at;
    // Sixteen bytes hold at most seventeen units, counting a character that starts in the last.
    while (units > 16) {
      const bytes = v128.load(at);
      units -= popcnt(i8x16.bitmask(i8x16.ge_s(bytes, i8x16.splat(-0x40))));
      units -= popcnt(i8x16.bitmask(i8x16.ge_u(bytes, i8x16.splat(-0x10))));
      at += 16;
    }
    while ((load<u8>(at) & 0xc0) == 0x80) at++;
    while (units > 0) {
      const lead = <u32>load<u8>(at);
      at += max<u32>(clz(~(lead << 24)), 1);
      units -= 1 + <i32>(lead >= 0xf0);
    }
    if (units < 0) return false;
    store<u32>(index << 2, <u32>(at - start), TAGS);
  }
  return true;
}

/** Hashes keys of any mix of types, described by TAGS and VALUES. */
@inline export function hashTagged<H>(hasher: H, count: usize): void {
  assert(count <= <usize>CHUNK_KEYS, "too many keys");
  let joined = <usize>TEXT;
  for (let index: usize = 0; index < count; index++) {
    const tag = load<i32>(index << 2, TAGS);
    let start = joined;
    let length = <usize>tag;
    if (tag >= 0) {
      joined += length;
    } else if (tag == TAG_SPAN) {
      start = load<u32>(index << 3, VALUES);
      length = load<u32>(index << 3, VALUES + 4);
    } else {
      const value = tag == TAG_NUMBER ? <i64>load<f64>(index << 3, VALUES) : load<i64>(index << 3, VALUES);
      hasher.storeInteger(index, value, value < 0 && (tag == TAG_NUMBER || tag == TAG_INT64));
      continue;
    }
    hasher.storeText(index, start, length);
  }
}

/** Hashes the contents of an integer typed array, packed in VALUES. */
@inline export function hashPacked<H>(hasher: H, count: usize, tag: i32): void {
  assert(count <= <usize>CHUNK_KEYS, "too many keys");
  if (tag == TAG_UINT32) {
    for (let index: usize = 0; index < count; index++) {
      hasher.storeInteger(index, load<u32>(index << 2, VALUES), false);
    }
    return;
  }
  for (let index: usize = 0; index < count; index++) {
    const value = tag == TAG_INT32 ? <i64>load<i32>(index << 2, VALUES) : load<i64>(index << 3, VALUES);
    hasher.storeInteger(index, value, value < 0 && (tag == TAG_INT32 || tag == TAG_INT64));
  }
}
