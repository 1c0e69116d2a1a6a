/// <reference lib="esnext.disposable" preserve="true" />
import { checkOptions, reject } from "../arguments.ts";
import { within } from "../async/time.ts";
import type { Key } from "../keys/key.ts";
import { MAX_BATCH } from "./cache/filler.ts";
import { closedError } from "./errors.ts";
import { type Ident, identOf, isIdList } from "./ids.ts";
import type { GuardCounters } from "./monitor.ts";
import type { Awaitable, CallOptions, GuardOptions, IdSource } from "./options.ts";
import { assemble, type Parts } from "./parts.ts";
import { Reader } from "./reader.ts";
import { checkFunction, checkGuardOptions, checkRate, checkSignal, signalOf } from "./settings.ts";
import { warmUp } from "./warm.ts";
import { Writer } from "./writer.ts";

const WARM_BATCH = 100;

/** Counters since the guard was made, and its state now. All are for this process. */
export interface GuardStats extends GuardCounters {
  /** "off" without `keys` or `filter`. While it is "bypassed", every read goes on to the caches. */
  filter: "off" | "ready" | "bypassed" | "foreign";
  /** Whether this process is building the filter. */
  rebuilding: boolean;
  /** "down" while the breaker is open. */
  database: "up" | "down";
  /** "off" without a client, and "down" while its breaker is open. */
  redis: "off" | "up" | "down";
  /** Rows in this process's memory. */
  localRows: number;
  /** Negative entries there. */
  localNegatives: number;
  /** Queries that count toward `concurrency`. */
  activeQueries: number;
  /** Queries that wait for their turn. */
  queuedQueries: number;
  /** Ids whose writes other processes have yet to be told of. */
  undelivered: number;
}

/** The options of `warm`. */
export interface WarmOptions extends CallOptions {
  /** The most ids a second. Default 1,000. */
  rate?: number | undefined;
}

/**
 * Reads rows through a Bloom filter, a local cache and Redis, so that the database survives floods of
 * absent ids, stampedes on one row and the loss of the cache. Once a write has resolved, every process sees it.
 */
export class CacheGuard<Row, Id extends Key = Key> {
  readonly #parts: Parts<Row, Id>;
  readonly #reader: Reader<Row, Id>;
  readonly #writer: Writer<Row, Id>;
  readonly #normalize: ((id: Id) => Id) | undefined;
  #closing: Promise<void> | undefined;

  /** With `keys`, the filter starts to build in the background. Reads need not wait for it. */
  constructor(options: GuardOptions<Row, Id>) {
    const settings = checkGuardOptions(options);
    this.#parts = assemble(settings);
    this.#reader = new Reader(this.#parts);
    this.#writer = new Writer(this.#parts);
    this.#normalize = settings.normalize;
  }

  /** Resolves once the filter is complete. Rejects if building it fails here, or Redis is out of reach. */
  async ready(options?: CallOptions): Promise<void> {
    const signal = this.#enter(options);
    await this.#parts.upkeep?.ready(signal);
  }

  /** The row, or undefined if there is none. Treat it as read-only: it is frozen, or your own copy. */
  get(id: Id, options?: CallOptions): Promise<Row | undefined> {
    try {
      const signal = this.#enter(options);
      return this.#reader.get(this.#normalized(id), signal);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** `get` for each id, in order. With `loadMany`, those that no cache has share one query for each 10,000. */
  async getMany(ids: Iterable<Id> & object, options?: CallOptions): Promise<(Row | undefined)[]> {
    const signal = this.#enter(options);
    if (!isIdList(ids)) reject(TypeError, "ids", "an iterable of ids, not a single id", ids);
    const idents = this.#identsOf(ids);
    const { loadMany, concurrency, maxQueue } = this.#parts.settings;
    // One query for each id must fit the queue, and be done within the deadline.
    const step = loadMany ? MAX_BATCH : Math.min(16 * concurrency, concurrency + maxQueue, MAX_BATCH);
    if (idents.length <= step) return await this.#reader.getMany(idents, signal);
    const rows: (Row | undefined)[] = [];
    for (let from = 0; from < idents.length; from += step) {
      signal?.throwIfAborted();
      rows.push(...(await this.#reader.getMany(idents.slice(from, from + step), signal)));
    }
    return rows;
  }

  /** Runs a write that commits new rows and returns their id or ids. Resolves to that once every process finds them. */
  async insert<Ids extends Id | Iterable<Id>>(write: () => Awaitable<Ids>): Promise<Ids> {
    this.#enter();
    return await this.#track(this.#writer.insert(checkFunction("write", write), (ids) => this.#identsOf(ids)));
  }

  /** Runs a write that commits changes to these rows. Resolves to its result once no process has the old ones. */
  update<Result>(ids: Id | Iterable<Id>, write: () => Awaitable<Result>): Promise<Result> {
    return this.#change("update", ids, write);
  }

  /** `update` for a write that removes the rows. Many deletions bring a rebuild of the filter. */
  delete<Result>(ids: Id | Iterable<Id>, write: () => Awaitable<Result>): Promise<Result> {
    return this.#change("delete", ids, write);
  }

  /** Tells every process that these rows were made, changed or removed by a write that has committed. */
  invalidate(ids: Id | Iterable<Id>): Promise<void> {
    return this.#change("update", ids, () => undefined);
  }

  /** Loads the rows that no cache has, at a bounded rate and with spread expiries. Resolves to the number that exist. */
  async warm(ids: Awaitable<IdSource<Id>>, options: WarmOptions = {}): Promise<number> {
    this.#enter();
    const { rate = 1000, signal } = checkOptions(options, ["rate", "signal"]);
    const { loadMany, concurrency } = this.#parts.settings;
    const batchSize = loadMany ? WARM_BATCH : Math.ceil(concurrency / 2);
    const pace = { rate: checkRate("rate", rate), batchSize, signal: checkSignal(signal) };
    return warmUp(await ids, pace, (batch) => {
      this.#enter();
      return this.#reader.warm(this.#identsOf(batch), signal);
    });
  }

  /** Builds the filter anew from `keys`, with another seed. The old one serves meanwhile, and stays if this fails. */
  async rebuild(options?: CallOptions): Promise<void> {
    const signal = this.#enter(options);
    const { upkeep } = this.#parts;
    if (!upkeep) throw new TypeError("rebuild needs the keys option");
    await upkeep.rebuild(signal);
  }

  /** A snapshot, which costs no round trip. */
  stats(): GuardStats {
    const { monitor, screen, upkeep, gate, redis, local, outbox } = this.#parts;
    const redisDown = redis?.breaker.isOpen;
    const own = screen?.isTrusted && !redisDown && !this.#closing ? "ready" : "bypassed";
    const state: Omit<GuardStats, keyof GuardCounters> = {
      filter: upkeep ? own : screen ? "foreign" : "off",
      rebuilding: upkeep?.isBuilding ?? false,
      database: gate.health.breaker.isOpen ? "down" : "up",
      redis: !redis ? "off" : redisDown ? "down" : "up",
      localRows: local.rows,
      localNegatives: local.negatives,
      activeQueries: gate.slots.active,
      queuedQueries: gate.slots.queued,
      undelivered: outbox.size,
    };
    // Adding fields to a spread copy takes thirty times as long.
    return Object.assign({}, monitor.counters, state);
  }

  /**
   * Lets calls in progress finish, for up to `timeout`, and leaves the Redis client open. Later calls are a
   * `TypeError`. Rejects with `InvalidationError` if writes remain undelivered.
   */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  /** The same as `close`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #shutDown(): Promise<void> {
    const { settings, monitor, upkeep, outbox, coordinator, local } = this.#parts;
    upkeep?.close();
    // Reads of this turn have yet to be counted.
    await Promise.resolve();
    if (monitor.isBusy) await within(monitor.idle(), settings.timeout);
    try {
      await outbox.close();
    } finally {
      coordinator.close();
      local.clear();
    }
  }

  #enter(options?: CallOptions): AbortSignal | undefined {
    if (this.#closing) throw closedError();
    return signalOf(options);
  }

  #normalized(id: Id): Id {
    const normalize = this.#normalize;
    return normalize ? normalize(id) : id;
  }

  #identsOf(ids: Id | Iterable<Id>): Ident<Id>[] {
    const list = (isIdList(ids) ? ids : [ids]) as Iterable<Id>;
    const idents: Ident<Id>[] = [];
    for (const id of list) idents.push(identOf(this.#normalized(id), this.#parts.settings.familyOf));
    return idents;
  }

  #change<Result>(kind: "update" | "delete", ids: Id | Iterable<Id>, write: () => Awaitable<Result>): Promise<Result> {
    try {
      this.#enter();
      return this.#track(this.#writer.change(kind, this.#identsOf(ids), checkFunction("write", write)));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** A write must reach the caches even if its request is cancelled. */
  #track<Result>(write: Promise<Result>): Promise<Result> {
    this.#parts.monitor.keepAlive(write);
    return write;
  }
}
