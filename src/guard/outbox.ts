// Delivers committed writes to the filter and the caches, and keeps trying when that fails.
import { backOff } from "exponential-backoff";
import { idleTimer, ignore, TIMED_OUT, within } from "../async/time.ts";
import type { Change, Coordinator, Listener } from "./coordinator.ts";
import { InvalidationError, messageOf } from "./errors.ts";
import type { ForeignScreen } from "./filter/foreign-screen.ts";
import type { Ident } from "./ids.ts";
import type { Monitor } from "./monitor.ts";
import { Spellings } from "./spellings.ts";

export const MAX_BACKLOG = 100_000;
const RETRIES = { numOfAttempts: 2, startingDelay: 50, delayFirstAttempt: true };
const RETRY_INTERVAL = 250;
const FLUSH_IDS = 1000;

export interface OutboxParts {
  coordinator: Coordinator;
  foreign: ForeignScreen | undefined;
  listener: Listener;
  monitor: Monitor;
  timeout: number;
}

interface Undelivered {
  ident: Ident;
  inserted: boolean;
}

export class Outbox {
  readonly #parts: OutboxParts;
  readonly #backlog = new Map<string, Undelivered>();
  readonly #spellings = new Spellings();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  constructor(parts: OutboxParts) {
    this.#parts = parts;
  }

  get size(): number {
    return this.#backlog.size;
  }

  /** Whether Redis and the filter may still be wrong about this id. */
  holds({ family }: Ident): boolean {
    return this.#backlog.size > 0 && (this.#backlog.has(family) || this.#spellings.count(family) > 0);
  }

  /** Resolves when every process will see the change. Otherwise keeps it, and rejects with `InvalidationError`. */
  deliver(change: Change, result: unknown): Promise<void> {
    const { coordinator, foreign } = this.#parts;
    return coordinator.isRemote || foreign ? this.#deliverRemotely(change, result) : coordinator.publish(change);
  }

  async #deliverRemotely(change: Change, result: unknown): Promise<void> {
    const { timeout } = this.#parts;
    let waiting = true;
    try {
      const send = (): Promise<void> => this.#send(change);
      const attempts = send().catch(() => (waiting ? backOff(send, { ...RETRIES, retry: () => waiting }) : undefined));
      // The more ids, the more round trips, each with a deadline of its own.
      const limit = timeout * Math.max(1, Math.ceil(change.idents.length / (10 * FLUSH_IDS)));
      if ((await within(attempts, limit)) === TIMED_OUT) throw new Error(`No answer within ${limit} ms`);
    } catch (cause) {
      const kept = this.keep(change, cause);
      throw new InvalidationError(
        `The write succeeded, but other processes could not be told (${messageOf(cause)}). ` +
          (kept
            ? "The guard keeps trying; do not repeat the write"
            : "Its backlog is full; invalidate these ids later"),
        { ids: change.idents.map(({ id }) => id), result, cause },
      );
    } finally {
      waiting = false;
    }
  }

  /** Puts the change in the backlog. False if there is no room. */
  keep({ kind, idents, intent }: Change, error: unknown): boolean {
    const { listener, monitor } = this.#parts;
    // Once it expires, every process doubts the filter.
    intent?.abandon();
    const fits = this.size < MAX_BACKLOG;
    for (const ident of idents) {
      listener.forget(ident.family);
      const inserted = kind === "insert" || this.#backlog.get(ident.text)?.inserted === true;
      if (!fits) continue;
      this.#backlog.set(ident.text, { ident, inserted });
      this.#spellings.add(ident);
    }
    monitor.emit({ type: "invalidation-delayed", ids: idents.map(({ id }) => id), error });
    this.#planFlush();
    return fits;
  }

  /** Tries once more, and rejects if writes remain undelivered. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    try {
      await this.#flush();
    } catch (cause) {
      const ids = Array.from(this.#backlog.values(), ({ ident }) => ident.id);
      const message = `The guard closed with the writes of ${ids.length} ids undelivered (${messageOf(cause)})`;
      throw new InvalidationError(`${message}. The writes succeeded; invalidate these ids later`, { ids, cause });
    }
  }

  async #send(change: Change): Promise<void> {
    const { coordinator, foreign } = this.#parts;
    try {
      if (foreign && change.kind === "insert") await foreign.add(change.idents);
    } finally {
      // Negative entries should go even while the foreign filter is down.
      await coordinator.publish(change);
    }
  }

  #planFlush(): void {
    if (this.#closed || this.#timer !== undefined || this.size === 0) return;
    this.#timer = idleTimer(async () => {
      const flushed = this.#flush().catch(ignore);
      this.#parts.monitor.keepAlive(flushed);
      await flushed;
      this.#timer = undefined;
      this.#planFlush();
    }, RETRY_INTERVAL);
  }

  /** Updates go first, so that a foreign filter which stays down does not hold them up. */
  async #flush(): Promise<void> {
    for (const kind of ["update", "insert"] as const) {
      const due = [...this.#backlog.values()].filter(({ inserted }) => inserted === (kind === "insert"));
      for (let from = 0; from < due.length; from += FLUSH_IDS) {
        const items = due.slice(from, from + FLUSH_IDS);
        await this.#send({ kind, idents: items.map(({ ident }) => ident) });
        for (const item of items) {
          // A write that failed meanwhile has put its own item here, and needs its own delivery.
          if (this.#backlog.get(item.ident.text) !== item) continue;
          this.#backlog.delete(item.ident.text);
          this.#spellings.delete(item.ident.text);
        }
        this.#parts.monitor.emit({ type: "invalidation-delivered", ids: items.map(({ ident }) => ident.id) });
      }
    }
  }
}
