/** Allows `rate` events a second, and `burst` at once after a pause. It needs no timer. */
export class TokenBucket {
  readonly #interval: number;
  readonly #tolerance: number;
  /** When the bucket will be full again. */
  #fullAt = -Infinity;

  constructor(rate: number, burst = rate) {
    this.#interval = 1000 / rate;
    this.#tolerance = rate > 0 ? (Math.max(1, burst) - 1) * this.#interval : -Infinity;
  }

  /** Books a token and returns the milliseconds until it may be used, unless that is over `maxWait`. */
  reserve(now: number, maxWait: number): number | undefined {
    const backlog = Math.max(this.#fullAt - now, 0);
    // The margin absorbs the rounding of summed intervals.
    const wait = Math.max(backlog - this.#tolerance - 1e-3, 0);
    if (wait > maxWait) return undefined;
    this.#fullAt = now + backlog + this.#interval;
    return wait;
  }

  take(now: number): boolean {
    return this.reserve(now, 0) !== undefined;
  }
}
