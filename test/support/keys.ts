export const utf8 = (text) => new TextEncoder().encode(text);

export const range = (count, make = (index) => index) => Array.from({ length: count }, (_, index) => make(index));

export function integers(from, count) {
  const keys = new Uint32Array(count);
  for (let index = 0; index < count; index++) keys[index] = from + index;
  return keys;
}

export function ones(flags) {
  let count = 0;
  for (let index = 0; index < flags.length; index++) count += flags[index];
  return count;
}

/** The most false positives that `probes` lookups may give at this rate, with four deviations for sampling. */
export const allowedAt = (rate, probes) => rate * probes + 4 * Math.sqrt(rate * probes) + 1;

/** A seeded source of 32-bit integers. */
export function randomIntegers(seed) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return (again ^ (again >>> 15)) >>> 0;
  };
}

/** Faster than `toEqual` on large arrays. */
export const sameBytes = (left, right) => Buffer.compare(left, right) === 0;

export function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error("Nothing was thrown");
}

/** One key of each form that takes a path of its own through staging or the hash. */
export const VARIED_KEYS = [
  ...[0, 1, -1, 2 ** 31, -(2 ** 31) - 1, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER],
  ...[2n ** 63n, 2n ** 64n - 1n, 2n ** 64n, -(2n ** 63n), -(2n ** 63n) - 1n],
  ...["", "-", "-0", "007", "+7", "7 ", "1.5", "naïve", "東京", "🌸", "\ud83c", "a\0b", "a\nb"],
  ...[15, 16, 17, 27, 28, 32, 33, 1000].map((length) => "0123456789abcdef".repeat(63).slice(1, length + 1)),
  new Uint8Array([0]),
  new Uint8Array([0, 0]),
  new Uint8Array([0xff, 0xfe, 0x80]),
];
