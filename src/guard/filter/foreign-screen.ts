import { TIMED_OUT, within } from "../../async/time.ts";
import type { Key } from "../../keys/key.ts";
import type { LiveRedisBloomFilter } from "../../redis/index.ts";
import type { Coordinator } from "../coordinator.ts";
import type { Ident } from "../ids.ts";
import type { Monitor } from "../monitor.ts";
import type { ForeignFilter } from "../options.ts";
import { Remote } from "../remote.ts";
import { isOwnInsert } from "./own-insert.ts";
import type { Screen } from "./screen.ts";

/** An id that the filter's codec cannot encode is never in it, and always passes. */
function isRefusedId(error: unknown): boolean {
  return error instanceof TypeError || error instanceof RangeError;
}

/** A new handle of `openRedisBloom` would put an empty filter in the place of a lost one. It is known by its shape. */
function addWithoutCreating(filter: ForeignFilter, ids: Key[]): unknown {
  if (!("reserve" in filter && "insert" in filter)) return filter.addMany(ids);
  return (filter as LiveRedisBloomFilter).insert(ids, { create: false });
}

/** A filter that another service maintains. The guard asks it and adds its own inserts, but never repairs it. */
export class ForeignScreen implements Screen {
  readonly isTrusted = true;
  readonly #filter: ForeignFilter;
  readonly #timeout: number;
  readonly #coordinator: Coordinator;
  readonly #monitor: Monitor;
  readonly #remote: Remote;

  constructor(filter: ForeignFilter, timeout: number, coordinator: Coordinator, monitor: Monitor) {
    this.#filter = filter;
    this.#timeout = timeout;
    this.#coordinator = coordinator;
    this.#monitor = monitor;
    this.#remote = new Remote("filter", monitor);
  }

  peek(): undefined {
    return undefined;
  }

  async check(idents: readonly Ident[]): Promise<(boolean | undefined)[]> {
    const ask = (): Promise<Uint8Array | undefined> =>
      this.#inTime(() => this.#filter.containsMany(idents.map(({ id }) => id))).catch((error) =>
        // That is no outage, or anyone could switch the filter off.
        isRefusedId(error) ? undefined : Promise.reject(error),
      );
    const flags = await this.#remote.attempt(ask);
    return idents.map((_, index) => flags && flags[index] !== 0);
  }

  async add(idents: readonly Ident[]): Promise<void> {
    const ids = idents.map(({ id }) => id);
    try {
      await this.#inTime(() => addWithoutCreating(this.#filter, ids));
    } catch (error) {
      if (!isRefusedId(error)) throw error;
      if (idents.length > 1) await Promise.all(idents.map((ident) => this.add([ident])));
    }
  }

  async found(ident: Ident): Promise<void> {
    if ((await isOwnInsert(this.#coordinator, async () => (await this.check([ident]))[0])) !== false) return;
    this.#monitor.counters.unguardedRows++;
    this.#monitor.emit({ type: "unguarded-row", id: ident.id });
  }

  async #inTime<Result>(call: () => Result): Promise<Awaited<Result>> {
    const result = await within(Promise.resolve(call()), this.#timeout);
    if (result === TIMED_OUT) throw new Error(`The filter did not answer within ${this.#timeout} ms (redisTimeout)`);
    return result;
  }
}
