// Notes each write before it runs, so that another process invalidates its rows if the writer never does.
import { repeat } from "../../async/time.ts";
import { type Connection, Script } from "../../redis/connection.ts";
import type { Ident } from "../ids.ts";
import type { Remote } from "../remote.ts";
import { decodeMessage, inMessages } from "./row-format.ts";

/** A note that is not renewed for this many milliseconds is an orphan. */
const LEASE = 3000;
const SEARCH_INTERVAL = 1000;
const TOKEN_LENGTH = 36;

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** Arguments: the note, and how long any row that it names can stay cached. */
const NOTE = /* @__PURE__ */ new Script(`${NOW}
redis.call('ZADD', KEYS[1], now + ${LEASE}, ARGV[1])
return redis.call('PEXPIRE', KEYS[1], ARGV[2] + ${LEASE})`);

const ORPHANS = /* @__PURE__ */ new Script(`${NOW}
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, 100)`);

export class Journal {
  readonly #connection: Connection;
  readonly #remote: Remote;
  readonly #key: string;
  readonly #rowLife: number;
  #nextSearch = 0;

  constructor(connection: Connection, remote: Remote, base: string, rowLife: number) {
    this.#connection = connection;
    this.#remote = remote;
    this.#key = `${base}writes`;
    this.#rowLife = rowLife;
  }

  /** The write does not wait for its note. Call the result when it is over, with whether it was delivered. */
  note(idents: readonly Ident[]): (delivered: boolean) => void {
    const token = Buffer.from(crypto.randomUUID());
    const notes = Array.from(inMessages(idents), ({ message }) => Buffer.concat([token, message]));
    const renew = (): void => {
      for (const note of notes)
        void this.#remote.optional(() => this.#connection.run(NOTE, [this.#key], [note, this.#rowLife]));
    };
    renew();
    const stop = repeat(renew, LEASE / 3);
    return (delivered) => {
      stop();
      if (delivered) for (const note of notes) void this.#remove(note);
    };
  }

  /** Hands the ids of each orphan to `invalidate`, unless it has looked within the last second. Never rejects. */
  adoptOrphans(invalidate: (texts: string[]) => Promise<void>): Promise<unknown> | undefined {
    const now = performance.now();
    if (now < this.#nextSearch) return undefined;
    this.#nextSearch = now + SEARCH_INTERVAL;
    return this.#remote.optional(async () => {
      const notes = (await this.#connection.run(ORPHANS, [this.#key])) as Buffer[];
      if (notes.length === 0) return;
      await invalidate(notes.flatMap((note) => decodeMessage(note.subarray(TOKEN_LENGTH))));
      await Promise.all(notes.map((note) => this.#remove(note)));
    });
  }

  #remove(note: Buffer): Promise<unknown> {
    return this.#remote.optional(() => this.#connection.command("ZREM", this.#key, [note]));
  }
}
