// Notes each write as it begins, so that another process invalidates its rows if the writer never does.
import { Batcher } from "../../async/batcher.ts";
import { idleTimer } from "../../async/time.ts";
import { type Connection, Script } from "../../redis/connection.ts";
import { INTENT_LIMIT } from "../coordinator.ts";
import type { Ident } from "../ids.ts";
import type { Remote } from "../remote.ts";
import { CLOCK_LUA } from "./row-scripts.ts";

/** A note that is not renewed for this many milliseconds is an orphan. */
const LEASE = 3000;
const SEARCH_INTERVAL = 1000;
const NOTES_PER_CALL = 200;

/** Arguments: how long any row can stay cached, then the notes. */
const RENEW = /* @__PURE__ */ new Script(`${CLOCK_LUA}
local words, deadline = {}, string.format('%.0f', now + ${LEASE})
for at = 2, #ARGV do
  words[2 * at - 3], words[2 * at - 2] = deadline, ARGV[at]
end
redis.call('ZADD', KEYS[1], unpack(words))
return redis.call('PEXPIRE', KEYS[1], ARGV[1] + ${LEASE})`);

const ORPHANS = /* @__PURE__ */ new Script(`${CLOCK_LUA}
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ${NOTES_PER_CALL})`);

export class Journal {
  readonly #connection: Connection;
  readonly #remote: Remote;
  readonly #key: string;
  readonly #renewals: Batcher<string, undefined>;
  readonly #removals: Batcher<string, undefined>;
  /** When each began. */
  readonly #open = new Map<string, number>();
  #renewal: ReturnType<typeof setTimeout> | undefined;
  #nextSearch = 0;

  constructor(connection: Connection, remote: Remote, base: string, rowLife: number) {
    const key = `${base}writes`;
    const batched = (call: (notes: string[]) => Promise<unknown>): Batcher<string, undefined> =>
      new Batcher(NOTES_PER_CALL, (notes) => remote.optional(() => call(notes)).then(() => []));
    this.#connection = connection;
    this.#remote = remote;
    this.#key = key;
    this.#renewals = batched((notes) => connection.run(RENEW, [key], [rowLife, ...notes]));
    this.#removals = batched((notes) => connection.command("ZREM", key, notes));
  }

  /** The write does not wait for its note. Call the result when it is over, with whether it was published. */
  note(idents: readonly Ident[]): (published: boolean) => void {
    const note = JSON.stringify([crypto.randomUUID(), ...idents.map(({ text }) => text)]);
    this.#open.set(note, performance.now());
    void this.#renewals.add(note);
    this.#planRenewal();
    return (published) => {
      this.#open.delete(note);
      if (published) void this.#removals.add(note);
    };
  }

  /** Hands the ids of orphans to `invalidate`, unless it has looked within the last second. Never rejects. */
  adoptOrphans(invalidate: (texts: string[]) => Promise<void>): Promise<unknown> | undefined {
    const now = performance.now();
    if (now < this.#nextSearch) return undefined;
    this.#nextSearch = now + SEARCH_INTERVAL;
    return this.#remote.optional(async () => {
      const notes = ((await this.#connection.run(ORPHANS, [this.#key])) as Buffer[]).map(String);
      if (notes.length === 0) return;
      await invalidate(notes.flatMap((note) => JSON.parse(note).slice(1)));
      await Promise.all(notes.map((note) => this.#removals.add(note)));
    });
  }

  #planRenewal(): void {
    this.#renewal ??= idleTimer(() => {
      this.#renewal = undefined;
      for (const [note, began] of this.#open) {
        if (performance.now() - began < INTENT_LIMIT) void this.#renewals.add(note);
        else this.#open.delete(note);
      }
      if (this.#open.size > 0) this.#planRenewal();
    }, LEASE / 3);
  }
}
