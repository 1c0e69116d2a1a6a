// Small filters share a memory, so a filter under test gets a sentinel filter on each side.
import { ok } from "node:assert/strict";
import { HEAD_BYTES } from "../../assembly/layout.ts";
import { BloomFilter } from "../../src/index.ts";
import { integers, sameBytes } from "../support/keys.ts";

/** One pair has no bit set, and the other has all. Tiny filters are kept apart from the rest, so each has both sizes. */
export const SENTINELS = [0, 1e5].map((keys) =>
  [1, 1500].map((capacity) => BloomFilter.from(integers(0, keys), { capacity, grow: false, seed: keys }).export()),
);

const regionOf = (filter) => filter.engine.region;

export class Sentinels {
  #saved;
  #watched = [];
  #filters = [];
  #followed = new Set();

  constructor(saved) {
    this.#saved = saved;
    this.#post();
  }

  /** Takes over a new filter. */
  adopt(filter) {
    this.#filters.push(filter);
    this.follow(filter);
    return filter;
  }

  /** Posts a sentinel behind the filter, wherever it now lies. The one in front is there already. */
  follow(filter) {
    const { arena, start } = regionOf(filter);
    if (this.#followed.has(start)) return;
    this.#followed.add(start);
    // The holes that moved filters have left are filled first.
    for (let tries = 0; tries < 8; tries++) {
      const last = this.#post();
      if (last.arena !== arena || last.start > start) return;
    }
  }

  check() {
    for (const { view, copy } of this.#watched) ok(sameBytes(view, copy), "a sentinel's memory has changed");
  }

  [Symbol.dispose]() {
    for (const filter of [...this.#filters, ...this.#watched.map(({ filter }) => filter)]) filter.dispose();
  }

  /** Returns the region of the larger one. */
  #post() {
    for (const saved of this.#saved) {
      const filter = BloomFilter.import(saved);
      const view = regionOf(filter).view(0, HEAD_BYTES + filter.info().bytes);
      this.#watched.push({ filter, view, copy: view.slice() });
    }
    return regionOf(this.#watched.at(-1).filter);
  }
}
