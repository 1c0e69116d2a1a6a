// The log that all processes follow, and the freshness window that lets them act on it without asking.

import { isIntegerIn } from "../../arguments.ts";
import { ignore, sleep } from "../../async/time.ts";
import { type Argument, type Connection, type Reply, type Script, withDeadline } from "../connection.ts";
import { unreachable, untrusted } from "./errors.ts";
import { ANNOUNCE, SYNC } from "./lua/log.ts";
import { MAX_WINDOW, parseState, type State } from "./state.ts";

export const DEFAULT_WINDOW = 25;
/** Two machines' clocks do not run at quite the same rate. */
const CLOCK_MARGIN = 1.01;
/** Lookups start a sync after this part of the window, which leaves the rest for its round trip. */
const REFRESH = 2 / 3;
const MESSAGE = 0x4d;

export interface ChannelOptions {
  /** Milliseconds. It counts only where this process creates the metadata. */
  window: number;
  /** Whether to start again with no filter when the metadata is gone. */
  recreate: boolean;
  /** False to skip the log's entries. */
  follow?: boolean;
}

/** The filter on a channel. */
export interface Follower {
  /** Comes before the entries that were read with this state. */
  onState(state: State, gap: boolean): void;
  onEntry(entry: Uint8Array): void;
  onCaughtUp(state: State): void;
}

export class Channel {
  /** Every announcement, in order, before the sync that brought it counts. */
  onMessage: (message: Buffer) => void = ignore;
  /** Announcements may have been missed. */
  onReset: () => void = ignore;
  onSync: () => void = ignore;
  follower: Follower | undefined;
  /** As of the last reply to a sync. */
  state: State | undefined;
  /** Whether the last sync failed. */
  failing = false;
  closed = false;
  window: number;

  readonly #keys: [string];
  readonly #options: ChannelOptions;
  #position = 0;
  /** When the last good sync was sent. The second clock also runs while the machine is suspended. */
  #syncedAt = -Infinity;
  #syncedAtDate = -Infinity;
  #attemptedAt = -Infinity;
  #running: Promise<State> | undefined;
  #queued: Promise<State> | undefined;

  constructor(
    readonly connection: Connection,
    base: string,
    options: ChannelOptions,
  ) {
    this.#keys = [`${base}meta`];
    this.#options = options;
    this.window = options.window;
  }

  /** Whether every entry up to `state` has been applied here. */
  get caughtUp(): boolean {
    return this.#position === this.state?.position;
  }

  /** Whether every write that has resolved, in any process, has been applied here. Asking keeps it so. */
  isFresh(now = performance.now()): boolean {
    const { window } = this;
    if (now - this.#attemptedAt > window * REFRESH && window > 0 && !this.#running && !this.#queued && !this.closed) {
      this.sync().catch(ignore);
    }
    return now - this.#syncedAt < window && Date.now() - this.#syncedAtDate < window;
  }

  /** Resolves once every write that resolved before this call has been applied here. */
  fresh(): Promise<State> {
    const now = performance.now();
    if (this.isFresh(now)) return Promise.resolve(this.state as State);
    if (!this.#running || now - this.#attemptedAt >= this.window) return this.sync();
    const began = Date.now();
    // The running sync may be from before a suspension, or may bring a shorter window.
    return this.#running.then((state) =>
      now - this.#syncedAt < this.window && began - this.#syncedAtDate < this.window ? state : this.sync(),
    );
  }

  /** A sync that is sent after this call. Callers share it, and syncs never overlap. */
  sync(): Promise<State> {
    if (!this.#queued) {
      const start = (): Promise<State> => {
        this.#queued = undefined;
        this.#running = this.#catchUp().finally(() => {
          this.#running = undefined;
        });
        return this.#running;
      };
      const queued = (this.#running ?? Promise.resolve()).then(start, start);
      this.#queued = this.#running
        ? withDeadline(queued, this.connection.timeout).catch((error) => Promise.reject(this.#explain(error)))
        : queued;
    }
    return this.#queued;
  }

  /** Runs one of the protocol's scripts. Any failure is a `FilterUnavailableError`. */
  run(script: Script, args: readonly Argument[]): Promise<Reply> {
    return this.connection.run(script, this.#keys, args).catch((error) => Promise.reject(unreachable(error)));
  }

  /** For the scripts that may create the metadata: the window to create it with, or none. */
  get creation(): Argument {
    return this.#options.recreate ? this.window : "";
  }

  /** Runs a script that takes `creation` first and answers with the window. */
  async record(script: Script, args: readonly Argument[]): Promise<void> {
    const window = await this.run(script, [this.creation, ...args]);
    // The sync also says so if the metadata is damaged.
    if (!isIntegerIn(Number(window ?? -1), 0, MAX_WINDOW)) throw untrusted((await this.sync()).problem ?? "missing");
    this.#setWindow(Number(window));
  }

  /** Appends a message for every process. `deleted` counts toward the filter's wear. Follow it with `settle`. */
  announce(message: Uint8Array, deleted = 0): Promise<void> {
    return this.record(ANNOUNCE, [message, deleted]);
  }

  /** Waits until no process can still answer from a sync sent before this call. */
  async settle(): Promise<void> {
    const end = performance.now() + this.window * CLOCK_MARGIN;
    // A timer counts from the start of this turn of the event loop, so it can fire early.
    for (let left = this.window; left > 0; left = end - performance.now()) await sleep(Math.ceil(left));
  }

  close(): void {
    this.closed = true;
    this.#syncedAt = -Infinity;
  }

  #setWindow(window: number): void {
    // Writers of the old window did not wait long enough for the new one.
    if (window !== this.window) this.#syncedAt = -Infinity;
    this.window = window;
  }

  #explain(error: Error): Error {
    return error.name === "RedisTimeoutError" ? unreachable(error) : error;
  }

  async #catchUp(): Promise<State> {
    const deadline = performance.now() + this.connection.timeout;
    try {
      for (;;) {
        const [sentAt, sentAtDate] = [performance.now(), Date.now()];
        this.#attemptedAt = sentAt;
        const position = this.#options.follow === false ? "" : this.#position;
        const state = this.#apply(await this.run(SYNC, [this.state?.epoch ?? "", position, this.creation]));
        if (this.caughtUp) {
          this.#syncedAt = sentAt;
          this.#syncedAtDate = sentAtDate;
          this.failing = false;
          this.follower?.onCaughtUp(state);
          this.onSync();
          return state;
        }
        if (performance.now() > deadline) throw unreachable(new Error("this process cannot keep up with its log"));
      }
    } catch (error) {
      this.failing = true;
      throw error;
    }
  }

  #apply(reply: Reply): State {
    const [json, position, gap, entries] = reply as [Buffer, Reply, Reply, Buffer[]];
    const state = parseState(`${json}`, this.connection.prefix + this.#keys[0]);
    const missed = Number(gap) === 1;
    this.#setWindow(state.window ?? this.window);
    this.follower?.onState(state, missed);
    if (missed) this.onReset();
    for (const entry of entries) {
      if (entry[0] === MESSAGE) this.onMessage(entry.subarray(1));
      else this.follower?.onEntry(entry);
    }
    // Last, so that entries that could not be applied are read again.
    this.state = state;
    this.#position = Number(position);
    return state;
  }
}
