// The tier of rows in Redis, with the leases that let one process load each.

import { Batcher } from "../../async/batcher.ts";
import { idleTimer } from "../../async/time.ts";
import type { Argument, Connection } from "../../redis/connection.ts";
import { type ExpirySettings, graceOf, type Lifetime } from "../cache/expiry.ts";
import { Entry } from "../cache/local-cache.ts";
import { type RowCodec, SharedRow } from "../cache/shared-row.ts";
import type { Snapshot } from "../cache/snapshot.ts";
import type { Ident } from "../ids.ts";
import type { Remote } from "../remote.ts";
import { TokenBucket } from "../token-bucket.ts";
import { decodeRow, encodeRow, escapeText, rowKeys } from "./row-format.ts";
import { type Place, RowReads } from "./row-reads.ts";
import { REMOVE_ROWS, type RowRecord, USE_LEASES } from "./row-scripts.ts";

const KEYS_PER_SCRIPT = 50;
const MAX_LEASE = 2000;
const RENEWALS_PER_LEASE = 4;
/** The negative entries that one process may write, so that a flood cannot fill Redis. */
const NEGATIVES_PER_SECOND = 100;
const NO_ROW = "";

export interface StoreSettings<Row> extends ExpirySettings {
  name: string;
  timeout: number;
  codec: RowCodec<Row> | undefined;
}

/** What Redis holds for an id. With neither of these and no lease, another process is loading it. */
export interface Found<Row> {
  entry?: Entry<Row> | undefined;
  /** The milliseconds left to a negative entry. */
  absentFor?: number;
}

export interface LeaseHolder extends Ident {
  /** Set by `read` if this process is to load the row. It is renewed until it is used or released. */
  lease: string | undefined;
}

interface LeaseUse {
  key: string;
  args: Argument[];
}

export class RowStore<Row> {
  /** The most ids in one script. */
  readonly batchSize: number;
  readonly #connection: Connection;
  readonly #settings: StoreSettings<Row>;
  readonly #remote: Remote;
  readonly #keyOf: (text: string) => string;
  readonly #leaseDuration: number;
  readonly #reads: RowReads;
  readonly #uses: Batcher<LeaseUse, undefined>;
  readonly #removals: Batcher<string, undefined>;
  readonly #negatives = new TokenBucket(NEGATIVES_PER_SECOND);
  readonly #held = new Set<LeaseHolder>();
  #renewal: ReturnType<typeof setTimeout> | undefined;

  constructor(connection: Connection, settings: StoreSettings<Row>, remote: Remote) {
    this.#connection = connection;
    this.#settings = settings;
    this.#remote = remote;
    this.#keyOf = rowKeys(settings.name);
    // Readers who wait for a holder that has died must have time left to take over.
    this.#leaseDuration = Math.min(MAX_LEASE, Math.ceil(settings.timeout / 2));
    this.#reads = new RowReads(connection);
    // A cluster runs a script only on keys of one slot.
    const size = connection.isCluster ? 1 : KEYS_PER_SCRIPT;
    this.batchSize = size;
    this.#uses = new Batcher(size, (uses) => this.#use(uses));
    this.#removals = new Batcher(size, (keys) => connection.run(REMOVE_ROWS, keys).then(() => []));
  }

  /** Undefined where Redis is out of reach. Takes the lease of each row that is missing or due for a refresh. */
  read(holders: LeaseHolder[]): Promise<(Found<Row> | undefined)[]> {
    if (holders.length <= this.batchSize) return this.#read(holders);
    const scripts: Promise<(Found<Row> | undefined)[]>[] = [];
    for (let at = 0; at < holders.length; at += this.batchSize) {
      scripts.push(this.#read(holders.slice(at, at + this.batchSize)));
    }
    return Promise.all(scripts).then((parts) => parts.flat());
  }

  /** Like the two below, it does nothing without the lease, and never rejects. */
  put(holder: LeaseHolder, snapshot: Snapshot, { refreshIn, expiresIn }: Lifetime): Promise<void> | undefined {
    if (holder.lease === undefined) return undefined;
    const duration = expiresIn + graceOf(this.#settings);
    return this.#end(holder, "put", [encodeRow(snapshot), refreshIn, expiresIn, duration]);
  }

  putAbsent(holder: LeaseHolder, lifetime: number): Promise<void> | undefined {
    const action = this.#negatives.take(performance.now()) ? "put" : "drop";
    return this.#end(holder, action, [NO_ROW, lifetime, lifetime, lifetime]);
  }

  /** Lets another process try, and leaves an aged row in place. */
  release(holder: LeaseHolder): Promise<void> | undefined {
    return this.#end(holder, "release", [NO_ROW, 0, 0, 0]);
  }

  /** Removes the rows and their leases, under every spelling. Rejects if that may not have happened. */
  remove(idents: readonly Ident[]): Promise<unknown> {
    const removals = idents.map(({ family }) => this.#removals.add(this.#keyOf(family)));
    return removals.length === 1 ? (removals[0] as Promise<unknown>) : Promise.all(removals);
  }

  #placeOf({ text, family }: Ident): Place {
    return { key: this.#keyOf(family), suffix: text === family ? "" : `:${escapeText(text)}` };
  }

  async #read(holders: LeaseHolder[]): Promise<(Found<Row> | undefined)[]> {
    const records = holders.length > 0 ? await this.#remote.optional(() => this.#fetch(holders)) : undefined;
    const now = performance.now();
    return holders.map((holder, index) => records && this.#parse(holder, records[index] as RowRecord, now));
  }

  async #fetch(holders: LeaseHolder[]): Promise<RowRecord[]> {
    const places = holders.map((holder) => this.#placeOf(holder));
    const hits = this.#reads.suitsCommands(places) && (await this.#reads.byCommands(places));
    return hits || this.#reads.byScript(places, this.#leaseDuration);
  }

  #parse(holder: LeaseHolder, record: RowRecord, now: number): Found<Row> | undefined {
    const { lease, bytes, expiresIn } = record;
    if (lease !== undefined) {
      holder.lease = lease;
      this.#held.add(holder);
      this.#planRenewal();
    }
    if (bytes.length === 0) return expiresIn > 0 ? { absentFor: expiresIn } : {};
    try {
      return { entry: new Entry(new SharedRow(decodeRow(bytes), this.#settings.codec), record, now) };
    } catch (cause) {
      this.#remote.report(new Error("A row in Redis cannot be decoded, and is loaded anew", { cause }));
      if (holder.lease === undefined) void this.#remote.optional(() => this.remove([holder]));
      return undefined;
    }
  }

  #end(holder: LeaseHolder, action: string, args: Argument[]): Promise<void> | undefined {
    if (!this.#held.delete(holder)) return undefined;
    return this.#send(holder, action, args);
  }

  #send(holder: LeaseHolder, action: string, args: Argument[]): Promise<void> {
    const { key, suffix } = this.#placeOf(holder);
    return this.#uses.add({ key, args: [action, suffix, holder.lease as string, ...args] });
  }

  async #use(uses: LeaseUse[]): Promise<undefined[]> {
    const keys = uses.map(({ key }) => key);
    const args = ([] as Argument[]).concat(...uses.map((use) => use.args));
    await this.#remote.optional(() => this.#connection.run(USE_LEASES, keys, args));
    return [];
  }

  #planRenewal(): void {
    this.#renewal ??= idleTimer(() => {
      this.#renewal = undefined;
      for (const holder of this.#held) void this.#send(holder, "renew", [NO_ROW, 0, 0, this.#leaseDuration]);
      if (this.#held.size > 0) this.#planRenewal();
    }, this.#leaseDuration / RENEWALS_PER_LEASE);
  }
}
