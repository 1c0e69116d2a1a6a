import { randomIntegers } from "../support/keys.ts";

const EDGES = [8, 16, 18, 20, 24, 26, 31, 32, 50, 53, 63, 64].flatMap((bits) => [
  2 ** bits - 1,
  2 ** bits,
  2 ** bits + 1,
]);
const ODD = [0, -0, 1, 2, 3, -1, 0.5, 1 - 2 ** -53, 1e-9, 1e-17, 5e-324, 1e308, NaN, Infinity, -Infinity];

/** Every choice of one case, all of which follow from its seed. */
export class Random {
  #next;

  constructor(seed) {
    this.#next = randomIntegers(Math.imul(seed, 0x2c1b3c6d));
  }

  below(limit) {
    return Math.floor((this.#next() / 2 ** 32) * limit);
  }

  chance(share) {
    return this.#next() < share * 2 ** 32;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** From 1 to `max`, with each order of magnitude as likely as the next. */
  size(max) {
    return Math.floor((max + 1) ** (this.#next() / 2 ** 32));
  }

  /** Calls `action` up to `max` times. */
  repeat(max, action) {
    for (let left = this.below(max + 1); left > 0; left--) action();
  }

  /** What a crafted file might have in place of this number. */
  instead(value) {
    return this.pick([
      () => this.pick(ODD),
      () => this.pick(EDGES) * this.pick([1, 1, 1, -1]),
      () => value + this.pick([-2, -1, 1, 2]),
      () => value * 2 ** this.pick([-3, -1, 1, 3, 6]),
      () => this.size(70),
      () => this.size(2 ** 34),
      () =>
        Number.isInteger(value) ? this.size(2 * value + 9) : this.pick([1 / this.size(1e18), 1 - 1 / this.size(1e4)]),
    ])();
  }

  /** A copy with a few runs overwritten, often near the ends, where headers and lists are. */
  smeared(bytes) {
    const copy = Uint8Array.from(bytes);
    this.repeat(3, () => {
      const at = this.pick([this.size(copy.length) - 1, copy.length - this.size(copy.length), this.below(copy.length)]);
      const byte = this.pick([0, 1, 0x80, 0xff, this.below(256), copy[at] ^ (1 << this.below(8))]);
      copy.fill(byte, at, at + this.pick([1, 1, 1, 4, 8, 1000, Infinity]));
    });
    return copy;
  }

  /** A copy that is smeared, cut or extended with no regard for its structure. */
  damaged(bytes) {
    return this.chance(0.6) ? this.smeared(bytes) : resized(bytes, this.below(bytes.length + 20));
  }

  /** The bytes in pieces, some of them empty. */
  cut(bytes) {
    const longest = Math.max(this.size(bytes.length + 1), bytes.length / 30, 2);
    const pieces = [];
    for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
      pieces.push(bytes.subarray(at, at + this.below(longest + 1)));
    }
    return pieces;
  }
}

/** Cut to this length, or repeated up to it. */
export function resized(bytes, length) {
  return Uint8Array.from(Buffer.alloc(length, bytes.length > 0 ? bytes : 0));
}
