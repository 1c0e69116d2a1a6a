// Everything that stands between a cache miss and the database.
import { backOff } from "exponential-backoff";
import { ignore, sleep, TIMED_OUT, within } from "../../async/time.ts";
import type { Key } from "../../keys/key.ts";
import { type DatabaseFailure, DatabaseUnavailableError, messageOf } from "../errors.ts";
import type { Ident } from "../ids.ts";
import type { Monitor } from "../monitor.ts";
import type { LoadContext } from "../options.ts";
import { TokenBucket } from "../token-bucket.ts";
import { FAILURES_IN_A_ROW, Health } from "./health.ts";
import { type Slot, Slots } from "./slots.ts";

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
  load(id: Key, context: LoadContext): unknown;
}

export interface Query<Result> {
  idents: readonly Ident[];
  /** When its readers stop waiting, and it leaves the queue. */
  deadline: number;
  /** Only a read is retried. The id of an audit may be any rubbish, so its failure says nothing of the database. */
  purpose: "read" | "refresh" | "audit";
  run(context: LoadContext): Result | PromiseLike<Result>;
}

function reachedDatabase({ reason }: DatabaseUnavailableError): boolean {
  return reason === "failed" || reason === "timeout";
}

/** A signal takes longer to make than the rest of a miss, so only a loader that uses it gets one. */
function start<Result>({ run }: Query<Result>, controller: AbortController): Promise<Result> {
  try {
    return Promise.resolve(
      run({
        get signal() {
          return controller.signal;
        },
      }),
    );
  } catch (error) {
    return Promise.reject(error);
  }
}

export class Gate {
  readonly slots: Slots;
  readonly health: Health;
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
    this.health = new Health(monitor, (ident, suspicion) => this.#probe(ident, suspicion), HOLD_TIMEOUTS * timeout);
  }

  /** Whether a query that nobody needs would be in nobody's way. */
  get hasRoom(): boolean {
    return !this.health.breaker.isOpen && this.slots.queued === 0;
  }

  /** Rejects only with `DatabaseUnavailableError`. */
  query<Result>(query: Query<Result>): Promise<Result> {
    const result = this.health.refuses(query.idents) ? this.#tryOpenCircuit(query) : this.#attempt(query, false);
    return result.catch((error) => this.#retry(query, error));
  }

  async #tryOpenCircuit<Result>(query: Query<Result>): Promise<Result> {
    const now = performance.now();
    if (this.health.breaker.claimTrial()) {
      const result = this.#attempt(query, true);
      this.#trial = { done: result.catch(ignore), patience: now + TRIAL_PATIENCE };
      return result;
    }
    if (this.#trial && now < this.#trial.patience) await within(this.#trial.done, this.#trial.patience - now);
    if (this.health.breaker.isOpen) this.#shedAsOpen();
    return this.#attempt(query, false);
  }

  /** The pauses hold no slot, or ids that always fail would keep the others waiting. */
  async #retry<Result>(query: Query<Result>, first: DatabaseUnavailableError): Promise<Result> {
    if (!reachedDatabase(first)) throw first;
    const { retries } = this.#settings;
    let error = first;
    const retry = (latest: DatabaseUnavailableError): boolean => {
      if (reachedDatabase(latest)) error = latest;
      return latest.reason === "failed" && !this.health.breaker.isOpen && performance.now() < query.deadline;
    };
    if (query.purpose === "read" && retries > 0 && retry(first)) {
      const pauses = { delayFirstAttempt: true, startingDelay: RETRY_DELAY, jitter: "full" } as const;
      try {
        return await backOff(() => this.#attempt(query, false), { ...pauses, numOfAttempts: retries, retry });
      } catch {
        // `retry` has kept the last error that came from the database.
      }
    }
    if (query.purpose !== "audit" || error.reason === "timeout") this.health.fail(query.idents, error);
    this.#monitor.counters.loadErrors++;
    this.#monitor.emit({ type: "load-error", error });
    throw error;
  }

  async #probe(ident: Ident, suspicion: DatabaseUnavailableError): Promise<boolean> {
    const { timeout, load } = this.#settings;
    const deadline = performance.now() + timeout;
    const run = (context: LoadContext): unknown => load(ident.id, context);
    const failed = this.#attempt({ idents: [ident], deadline, purpose: "refresh", run }, true).then(
      () => false,
      reachedDatabase,
    );
    // Readers have already waited a whole timeout for a database that hangs. A late answer closes the breaker again.
    return (await within(failed, suspicion.reason === "timeout" ? TRIAL_PATIENCE : Infinity)) !== false;
  }

  /** The query gets a whole timeout even after a long wait, or under overload every one would be cut short. */
  async #attempt<Result>(query: Query<Result>, isTrial: boolean): Promise<Result> {
    const isFree = !this.#rate && !this.health.breaker.isOpen;
    const slot = (isFree && this.slots.tryAcquire()) || (await this.#admit(query, isTrial));
    const { timeout } = this.#settings;
    const controller = new AbortController();
    const started = performance.now();
    this.#monitor.counters.queries++;
    const running = start(query, controller);
    // A query that runs out of time keeps its slot until it really ends.
    const release = (): void => this.slots.release(slot);
    running.then(release, release);

    let result: Result | typeof TIMED_OUT;
    try {
      result = await within(running, timeout);
    } catch (cause) {
      throw new DatabaseUnavailableError("failed", `The load failed: ${messageOf(cause)}`, { cause });
    }
    if (result === TIMED_OUT) {
      const error = timeoutError(timeout);
      controller.abort(error);
      throw error;
    }
    this.health.succeed(query.idents[0] as Ident);
    this.#monitor.emit({ type: "load", ids: query.idents.length, duration: performance.now() - started });
    return result;
  }

  async #admit(query: Query<unknown>, isTrial: boolean): Promise<Slot> {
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
      if (!isTrial && this.health.refuses(query.idents)) this.#shedAsOpen();
    } catch (error) {
      this.slots.release(slot);
      throw error;
    }
    return slot;
  }

  #shedAsOpen(): never {
    this.#shed("circuit-open", `The database is left alone after ${FAILURES_IN_A_ROW} failed loads in a row`);
  }

  #shed(reason: DatabaseFailure, message: string): never {
    this.#monitor.counters.shed++;
    throw new DatabaseUnavailableError(reason, message);
  }
}

export function timeoutError(timeout: number): DatabaseUnavailableError {
  return new DatabaseUnavailableError("timeout", `The row did not load within ${timeout} ms (timeout)`);
}
