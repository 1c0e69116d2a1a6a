// The two ways to read rows from Redis: a script, and for a few hits plain commands, which answer sooner.
import type { Connection } from "../../redis/connection.ts";
import { parseRecords, READ_ROWS, type RowRecord, type ServerStamp } from "./row-scripts.ts";

/**
 * Only a script can check that a row was written by the server that answers. But no client leaves one primary and
 * hears from its successor within this many milliseconds, unless both were primaries at once.
 */
const SAME_SERVER = 20;

/** For more rows, one script is faster than a command each. */
const MAX_COMMANDS = 4;
const PLAIN_FIELDS = fieldsOf("");

function fieldsOf(suffix: string): string[] {
  return ["node", `row${suffix}`, `refresh${suffix}`, `expires${suffix}`];
}

/** Faster than making a string of it. */
function parseDigits(digits: Uint8Array): number {
  let value = 0;
  for (const digit of digits) value = 10 * value + digit - 0x30;
  return value;
}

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
  async byScript(places: readonly Place[], leaseDuration: number): Promise<RowRecord[]> {
    const suffixes = places.some(({ suffix }) => suffix) ? places.map(({ suffix }) => suffix) : [];
    const keys = places.map(({ key }) => key);
    const token = crypto.randomUUID();
    const sentAt = Date.now();
    const reply = await this.#connection.run(READ_ROWS, keys, [token, leaseDuration, ...suffixes]);
    const { stamp, records } = parseRecords(reply as Buffer, token);
    this.#stamp = stamp;
    // A miss is likely to be followed by another, which needs the script for its lease.
    this.#stampedAt = records.every(({ refreshIn }) => refreshIn > 0) ? sentAt : -Infinity;
    return records;
  }

  /** Whether `byCommands` is worth a try. In a cluster, the last script says nothing of the next key's node. */
  suitsCommands({ length }: readonly Place[]): boolean {
    return length <= MAX_COMMANDS && !this.#connection.isCluster && Date.now() - this.#stampedAt < SAME_SERVER / 2;
  }

  /** Undefined unless Redis has a fresh entry in every place. */
  async byCommands(places: readonly Place[]): Promise<RowRecord[] | undefined> {
    const stamp = this.#stamp as ServerStamp;
    const stampedAt = this.#stampedAt;
    const commands = places.map(({ key, suffix }) =>
      this.#connection.command("HMGET", key, suffix ? fieldsOf(suffix) : PLAIN_FIELDS),
    );
    const replies = commands.length === 1 ? [await commands[0]] : await Promise.all(commands);
    const age = Date.now() - stampedAt;
    if (age < 0 || age >= SAME_SERVER) return undefined;
    const now = stamp.time + age;
    const records: RowRecord[] = [];
    for (const [node, bytes, refresh, expires] of replies as Buffer[][]) {
      if (!(node?.equals(stamp.node) && bytes && refresh && expires)) return undefined;
      const refreshIn = parseDigits(refresh) - now;
      if (refreshIn <= 0) return undefined;
      records.push({ lease: undefined, refreshIn, expiresIn: parseDigits(expires) - now, bytes });
    }
    return records;
  }
}
