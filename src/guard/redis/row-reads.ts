// The two ways to read rows from Redis: a script, and for a lone hit a plain command, which takes half the time.
import type { Connection } from "../../redis/connection.ts";
import { parseRecords, READ_ROWS, type RowRecord, type ServerStamp } from "./row-scripts.ts";

/**
 * Only a script can check that a row was written by the server that answers. But no client leaves one primary and
 * hears from its successor within this many milliseconds, unless both were primaries at once.
 */
const SAME_SERVER = 20;

/** A row's key, and what its fields end in. */
export interface Place {
  key: string;
  suffix: string;
}

export class RowReads {
  readonly #connection: Connection;
  #stamp: ServerStamp | undefined;
  /** When the script that gave the stamp was sent, on the clock that also runs while the machine is suspended. */
  #stampedAt = -Infinity;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Takes the lease of each row that is missing or due for a refresh. */
  async byScript(places: readonly Place[], token: string, leaseDuration: number): Promise<RowRecord[]> {
    const suffixes = places.some(({ suffix }) => suffix) ? places.map(({ suffix }) => suffix) : [];
    const keys = places.map(({ key }) => key);
    const sentAt = Date.now();
    const reply = await this.#connection.run(READ_ROWS, keys, [token, leaseDuration, ...suffixes]);
    const { stamp, records } = parseRecords(reply as Buffer);
    this.#stamp = stamp;
    // A miss is likely to be followed by another, which needs the script for its lease.
    this.#stampedAt = records.every(({ refreshIn }) => refreshIn > 0) ? sentAt : -Infinity;
    return records;
  }

  /** Whether `byCommand` is worth a try. In a cluster, the last script says nothing of the next key's node. */
  get isStamped(): boolean {
    return !this.#connection.isCluster && Date.now() - this.#stampedAt < SAME_SERVER / 2;
  }

  /** Undefined unless Redis has a fresh entry. */
  async byCommand({ key, suffix }: Place): Promise<RowRecord | undefined> {
    const [stamp, stampedAt] = [this.#stamp as ServerStamp, this.#stampedAt];
    const fields = ["node", `row${suffix}`, `refresh${suffix}`, `expires${suffix}`];
    const [node, bytes, refresh, expires] = (await this.#connection.command("HMGET", key, fields)) as Buffer[];
    const age = Date.now() - stampedAt;
    if (!bytes || !node?.equals(stamp.node) || age < 0 || age >= SAME_SERVER) return undefined;
    const now = stamp.time + age;
    const refreshIn = Number(`${refresh}`) - now;
    return refreshIn > 0 ? { granted: false, refreshIn, expiresIn: Number(`${expires}`) - now, bytes } : undefined;
  }
}
