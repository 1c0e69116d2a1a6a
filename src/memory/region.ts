import { HEAP } from "../../assembly/layout.ts";
import { Arena } from "./arena.ts";
import { SLAB_BYTES, Slab, type Span, takeFromSlab } from "./slab.ts";

/** The most that one filter can hold: a 32-bit memory, less the scratch areas and its head. */
export const MAX_FILTER_BYTES = 2 ** 32 - 2 ** 20;

/** Zeroed linear memory that starts on a cache line, and is freed when nothing refers to it. */
export class Region {
  readonly arena: Arena;
  readonly start: number;
  /** Set when something besides its filter reads it. Then only the collector frees it. */
  pinned = false;
  readonly #span: Span;

  constructor(bytes: number) {
    const size = Math.ceil(bytes / 64) * 64;
    [this.arena, this.#span] =
      size > SLAB_BYTES / 2 ? [new Arena(size), { start: HEAP, end: HEAP + size }] : takeFromSlab(size, this);
    this.start = this.#span.start;
  }

  /** Valid until the region grows or is freed. */
  view(offset: number, length: number): Uint8Array {
    return new Uint8Array(this.arena.bytes.buffer, this.start + offset, length);
  }

  /** This region or its replacement, with the same contents and at least this many bytes. */
  grown(bytes: number): Region {
    const size = this.#span.end - this.start;
    if (bytes <= size) return this;
    if (this.arena instanceof Slab) {
      const larger = new Region(bytes);
      larger.view(0, size).set(this.view(0, size));
      this.free();
      return larger;
    }
    this.arena.grow(bytes);
    this.#span.end = this.start + bytes;
    return this;
  }

  /** Call at most once. */
  free(): void {
    if (this.arena instanceof Slab && !this.pinned) this.arena.release(this.#span);
  }
}
