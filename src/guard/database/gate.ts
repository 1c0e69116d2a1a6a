// Everything that stands between a cache miss and the database.
import { backOff } from "exponential-backoff";
import { ignore, sleep, TIMED_OUT, within } from "../../async/time.ts";
import { Breaker } from "../breaker.ts";
import { type DatabaseFailure, DatabaseUnavailableError, messageOf } from "../errors.ts";
import type { Monitor } from "../monitor.ts";
import { TokenBucket } from "../token-bucket.ts";
import { type Slot, Slots } from "./slots.ts";

const BREAKER_THRESHOLD = 10;
const BREAKER_COOLDOWN = 1000;
/** Queries that arrive during the breaker's trial wait this long for its result. */
const TRIAL_PATIENCE = 250;
const RETRY_DELAY = 50;
/** A query that ignores its signal still burdens the database, so it keeps its slot for this many timeouts. */
const HOLD_TIMEOUTS = 3;

export interface GateSettings {
  timeout: number;
  concurrency: number;
  maxQueue: number;
  rateLimit: number;
  retries: number;
}

export interface Query<Result> {
  /** The number of ids. */
  size: number;
  /** When its readers stop waiting, and it leaves the queue. */
  deadline: number;
  /** A refresh has no reader waiting, so it is not retried. Nor is an audit, whose id may be any rubbish. */
  purpose: "read" | "refresh" | "audit";
  run(signal: AbortSignal): Result | PromiseLike<Result>;
}

export class Gate {
  readonly slots: Slots;
  readonly breaker: Breaker;
  readonly #settings: GateSettings;
  readonly #monitor: Monitor;
  readonly #rate: TokenBucket | undefined;
  #trial: { done: Promise<unknown>; patience: number } | undefined;

  constructor(settings: GateSettings, monitor: Monitor) {
    const { concurrency, maxQueue, timeout, rateLimit } = settings;
    this.#settings = settings;
    this.#monitor = monitor;
    this.slots = new Slots({ concurrency, maxQueue, maxHold: HOLD_TIMEOUTS * timeout });
    this.#rate = rateLimit < Infinity ? new TokenBucket(rateLimit, rateLimit / 10) : undefined;
    this.breaker = new Breaker({
      threshold: BREAKER_THRESHOLD,
      cooldown: BREAKER_COOLDOWN,
      onChange: (open) => monitor.emit({ type: "breaker", target: "database", open }),
    });
  }

  /** Whether a query that nobody needs would be in nobody's way. */
  get hasRoom(): boolean {
    return !this.breaker.isOpen && this.slots.queued === 0;
  }

  /** Rejects only with `DatabaseUnavailableError`. */
  async query<Result>(query: Query<Result>): Promise<Result> {
    if (this.breaker.isOpen) {
      const now = performance.now();
      if (this.breaker.claimTrial()) {
        const result = this.#admit(query, true);
        this.#trial = { done: result.catch(ignore), patience: now + TRIAL_PATIENCE };
        return result;
      }
      if (this.#trial && now < this.#trial.patience) await within(this.#trial.done, this.#trial.patience - now);
      if (this.breaker.isOpen) this.#shedAsOpen();
    }
    return this.#admit(query, false);
  }

  async #admit<Result>(query: Query<Result>, isTrial: boolean): Promise<Result> {
    const { maxQueue, rateLimit } = this.#settings;
    const slot = await this.slots.acquire(query.deadline - performance.now());
    if (slot === "full") this.#shed("overloaded", `${maxQueue} loads are already waiting for the database (maxQueue)`);
    if (slot === TIMED_OUT) this.#shed("overloaded", "The load's time ran out in the queue for the database");
    try {
      if (this.#rate) {
        const now = performance.now();
        const wait = this.#rate.reserve(now, Math.max(query.deadline - now, 0));
        if (wait === undefined) this.#shed("overloaded", `The load cannot start in time at rateLimit ${rateLimit}`);
        if (wait > 0) await sleep(wait);
      }
      if (this.breaker.isOpen && !isTrial) this.#shedAsOpen();
    } catch (error) {
      this.slots.release(slot);
      throw error;
    }
    return this.#run(query, slot);
  }

  /** The query gets a whole timeout even after a long wait, or under overload every one would be cut short. */
  async #run<Result>({ size, purpose, run }: Query<Result>, slot: Slot): Promise<Result> {
    const { timeout, retries } = this.#settings;
    const { counters } = this.#monitor;
    const controller = new AbortController();
    const started = performance.now();
    const attempt = async (): Promise<Result> => {
      controller.signal.throwIfAborted();
      counters.queries++;
      return run(controller.signal);
    };
    const attempts = backOff(attempt, {
      numOfAttempts: purpose === "read" ? 1 + retries : 1,
      startingDelay: RETRY_DELAY,
      jitter: "full",
      retry: () => !controller.signal.aborted && !this.breaker.isOpen && (this.#rate?.take(performance.now()) ?? true),
    });

    let error: DatabaseUnavailableError;
    try {
      const result = await within(attempts, timeout);
      if (result !== TIMED_OUT) {
        this.breaker.succeed();
        this.#monitor.emit({ type: "load", ids: size, duration: performance.now() - started });
        return result;
      }
      error = timeoutError(timeout);
      controller.abort(error);
    } catch (cause) {
      error = new DatabaseUnavailableError("failed", `The load failed: ${messageOf(cause)}`, { cause });
    } finally {
      // A query that ran out of time keeps its slot until it really ends.
      const release = (): void => this.slots.release(slot);
      attempts.then(release, release);
    }
    // Otherwise anyone could open the breaker by asking for ids that the database cannot parse.
    if (purpose !== "audit" || error.reason === "timeout") this.breaker.fail();
    counters.loadErrors++;
    this.#monitor.emit({ type: "load-error", error });
    throw error;
  }

  #shedAsOpen(): never {
    this.#shed("circuit-open", `The database is left alone after ${BREAKER_THRESHOLD} failed loads in a row`);
  }

  #shed(reason: DatabaseFailure, message: string): never {
    this.#monitor.counters.shed++;
    throw new DatabaseUnavailableError(reason, message);
  }
}

export function timeoutError(timeout: number): DatabaseUnavailableError {
  return new DatabaseUnavailableError("timeout", `The row did not load within ${timeout} ms (timeout)`);
}
