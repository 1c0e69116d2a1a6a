import { Breaker } from "./breaker.ts";
import type { Monitor } from "./monitor.ts";

const BREAKER_THRESHOLD = 3;
const BREAKER_COOLDOWN = 500;

/** A service that reads can do without. While its breaker is open, none of them waits for it. */
export class Remote {
  readonly breaker: Breaker;
  /** The latest failure. */
  error: unknown;
  readonly #monitor: Monitor;

  constructor(target: "redis" | "filter", monitor: Monitor) {
    this.#monitor = monitor;
    this.breaker = new Breaker({
      threshold: BREAKER_THRESHOLD,
      cooldown: BREAKER_COOLDOWN,
      onChange: (open) => monitor.emit({ type: "breaker", target, open }),
    });
  }

  /** A call whose result moves the breaker. Undefined if it fails, or if the breaker is open and it is at most a trial. */
  async attempt<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    if (!this.breaker.isOpen) return this.force(call);
    if (this.breaker.claimTrial()) this.#monitor.keepAlive(this.force(call));
    return undefined;
  }

  /** `attempt`, whatever the breaker says. */
  async force<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    try {
      const result = await call();
      this.breaker.succeed();
      return result;
    } catch (error) {
      this.report(error);
      this.breaker.fail();
      return undefined;
    }
  }

  /** A call that obeys the breaker and does not move it, since one node of a cluster says little about the rest. */
  async optional<Result>(call: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return this.breaker.isOpen ? undefined : await call();
    } catch (error) {
      this.report(error);
      return undefined;
    }
  }

  report(error: unknown): void {
    this.error = error;
    this.#monitor.counters.redisErrors++;
    // Thousands of reads can share one failure.
    if (!this.breaker.isOpen) this.#monitor.emit({ type: "redis-error", error });
  }
}
