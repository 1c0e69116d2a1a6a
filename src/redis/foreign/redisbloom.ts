import { checkBoolean, checkOptions, reject } from "../../arguments.ts";
import { FilterFullError, IncompatibleFilterError } from "../../errors.ts";
import { RedisBloomFilter } from "../../interop/redisbloom.ts";
import {
  type Chain,
  checkReservation,
  REDISBLOOM_OPTIONS,
  type RedisBloomOptions,
} from "../../interop/redisbloom-chain.ts";
import { readHeader } from "../../interop/redisbloom-header.ts";
import { damaged } from "../../interop/saved.ts";
import { totalBytes } from "../../interop/table.ts";
import type { Batch } from "../../keys/batch.ts";
import type { Argument, RedisClient, Reply } from "../connection.ts";
import { FilterUnavailableError } from "../shared/errors.ts";
import { lost } from "./errors.ts";
import { callsFor, type Item } from "./items.ts";
import { Answers, LiveFilter, type LiveOptions, pipeline, UPLOAD_TTL } from "./live-filter.ts";

/** The options of `BF.INSERT`. The sizes matter only if the filter is created. */
export interface InsertOptions extends RedisBloomOptions {
  /** False is `NOCREATE`: a missing filter is an error. Default true. */
  create?: boolean | undefined;
}

/** The options of `openRedisBloom`. With any of the sizes, opening calls `reserve` unless `create` is false. */
export interface LiveRedisBloomOptions extends InsertOptions, LiveOptions {}

/** What `BF.INFO` reports. */
export interface LiveRedisBloomInfo {
  kind: "redisbloom";
  capacity: number;
  count: number;
  /** The memory that it takes on the server. */
  bytes: number;
  /** The number of links. */
  stages: number;
  /** Null if the filter does not scale. */
  expansion: number | null;
}

/** What TYPE answers under RedisBloom or Kvrocks, and under valkey-bloom. */
const BLOOM_TYPES = ["MBbloom--", "bloomfltr"];
const DUMP_CHUNK_BYTES = 1 << 24;
const LOAD_CHUNK_BYTES = 1 << 20;
const PULL_ATTEMPTS = 3;

/** The words that follow the rate and the capacity. Not every server takes `EXPANSION 0`. */
function growthWords({ expansion, grow }: RedisBloomOptions): Argument[] {
  if (grow === false || expansion === 0) return ["NONSCALING"];
  return expansion === undefined ? [] : ["EXPANSION", expansion];
}

function insertWords(options: InsertOptions): Argument[] {
  const { capacity, errorRate, create = true } = checkOptions(options, [...REDISBLOOM_OPTIONS, "create"]);
  checkReservation(options);
  if (!checkBoolean("create", create)) return ["NOCREATE"];
  return [
    ...(capacity ? ["CAPACITY", capacity] : []),
    ...(errorRate ? ["ERROR", errorRate] : []),
    ...growthWords(options),
  ];
}

/** Whether adds alone could have turned one header into the other. */
function continues(earlier: Chain, later: Chain): boolean {
  return (
    earlier.options === later.options &&
    earlier.links.every((link, index) => {
      const now = later.links[index];
      return now?.bytes === link.bytes && now.hashes === link.hashes && now.count >= link.count;
    })
  );
}

/** A filter behind a server's `BF.*` commands. */
export class LiveRedisBloomFilter extends LiveFilter {
  /** Only until the filter has been seen: an add must not put an empty filter in the place of a lost one. */
  #addCreates: boolean;

  /** @internal */
  constructor(redis: RedisClient, key: string, { create = true, timeout }: LiveRedisBloomOptions) {
    super(redis, key, timeout);
    this.#addCreates = create;
  }

  /** `BF.RESERVE`. Creates the filter and gives true. If there is one already, its size stands, and this gives false. */
  async reserve(options: RedisBloomOptions = {}): Promise<boolean> {
    const { errorRate, capacity } = checkReservation(checkOptions(options, REDISBLOOM_OPTIONS));
    const created = await this.#command("BF.RESERVE", [errorRate, capacity, ...growthWords(options)]).then(
      () => true,
      (error) => (/^ERR .*(item|already) exists/.test(error.message) ? false : Promise.reject(error)),
    );
    this.#addCreates = false;
    return created;
  }

  async containsMany(keys: Batch): Promise<Uint8Array> {
    return this.#apply(callsFor(keys), false, async (items) => {
      // BF.MEXISTS says "absent" for a missing key, so the key is checked on both sides of it.
      const [, flags] = await Promise.all([this.#checkType(), this.#command("BF.MEXISTS", items), this.#checkType()]);
      return flags;
    });
  }

  addMany(keys: Batch): Promise<Uint8Array> {
    return this.insert(keys, { create: this.#addCreates });
  }

  /** `BF.INSERT`: `addMany`, which first creates a missing filter with these options. */
  async insert(keys: Batch, options: InsertOptions = {}): Promise<Uint8Array> {
    const words = insertWords(options);
    const calls = callsFor(keys);
    return this.#apply(calls, true, (items) =>
      this.#command("BF.INSERT", [...(items === calls[0] ? words : ["NOCREATE"]), "ITEMS", ...items]),
    );
  }

  /** `BF.INFO`. For rates and bits, ask the copy that `pull` gives. */
  async info(): Promise<LiveRedisBloomInfo> {
    const reply = (await this.#command("BF.INFO")) as Reply[];
    this.#addCreates = false;
    const field = (label: string): number => Number(reply[reply.findIndex((entry) => `${entry}` === label) + 1]);
    return {
      kind: "redisbloom",
      capacity: field("Capacity"),
      count: field("Number of items inserted"),
      bytes: field("Size"),
      stages: field("Number of filters"),
      expansion: field("Expansion rate") || null,
    };
  }

  /** What `BF.CARD` gives, except that a missing filter is an error. */
  async count(): Promise<number> {
    return (await this.info()).count;
  }

  /** A local copy, by `BF.SCANDUMP`. It holds every key added before this call, and perhaps keys added while it runs. */
  async pull(): Promise<RedisBloomFilter> {
    for (let attempt = 0; attempt < PULL_ATTEMPTS; attempt++) {
      const chunks = await this.#dump();
      if (chunks) return RedisBloomFilter.import(Buffer.concat(chunks), { maxBytes: Infinity });
    }
    throw new Error(`The filter "${this.key}" was replaced during each of ${PULL_ATTEMPTS} attempts to pull it`);
  }

  /**
   * Replaces the filter in one step, or creates it: `BF.LOADCHUNK` into another key, then `RENAME`.
   * Keys that only the old filter held are gone.
   */
  async push(filter: RedisBloomFilter): Promise<void> {
    if (!(filter instanceof RedisBloomFilter)) reject(TypeError, "filter", "a RedisBloomFilter", filter);
    const chunks = filter.exportChunks(LOAD_CHUNK_BYTES);
    // If the key has no hash tag, the one at the end puts the upload in its slot.
    const upload = `${this.key}:push:${crypto.randomUUID()}{${this.key}}`;
    const { connection } = this;
    try {
      for (const chunk of chunks) {
        await Promise.all([
          this.#command("BF.LOADCHUNK", chunk, upload, chunk[1].length),
          connection.command("PEXPIRE", upload, [UPLOAD_TTL], this.timeoutFor(chunk[1].length)),
        ]);
      }
      await this.#checkType("none");
      // RENAME carries the time to live along. Sent together, they leave no lasting upload if this process dies.
      await Promise.all([connection.command("PERSIST", upload), connection.command("RENAME", upload, [this.key])]);
    } catch (error) {
      connection.command("DEL", upload).catch(() => {});
      throw error;
    }
    this.#addCreates = false;
  }

  /** The data of every chunk, or nothing if they did not all come from one filter. */
  async #dump(): Promise<Uint8Array[] | undefined> {
    const scan = async (iterator: number, bytes = 0): Promise<[number, Uint8Array]> => {
      const [next, data] = (await this.#command("BF.SCANDUMP", [iterator], this.key, bytes)) as [Reply, Uint8Array];
      return [Number(next), data];
    };
    const [, header] = await scan(0);
    this.#addCreates = false;
    const chain = readHeader(header);
    const chunks = [header];
    // Links that the filter gains meanwhile hold only newer keys, and are left out.
    const end = totalBytes(chain.links) + 1;
    let iterator = 1;
    while (iterator < end) {
      const [next, data] = await scan(iterator, Math.min(DUMP_CHUNK_BYTES, end - iterator));
      if (next <= iterator || next !== iterator + data.length) break;
      chunks.push(data);
      iterator = next;
    }
    if (!continues(chain, readHeader((await scan(0))[1]))) return undefined;
    return iterator === end ? chunks : damaged("RedisBloom", `its dump ends at ${iterator} instead of ${end}`);
  }

  #apply(calls: Item[][], isAdd: boolean, send: (items: Item[]) => Promise<Reply>): Promise<Uint8Array> {
    const answers = new Answers(calls.reduce((sum, items) => sum + items.length, 0));
    const receive = (reply: Reply): void => {
      this.#addCreates = false;
      const flags = reply as unknown[];
      // An item that fails has an error in the place of its answer.
      const failed = flags.findIndex((flag) => typeof flag === "object");
      answers.push((failed < 0 ? flags : flags.slice(0, failed)).map(Number));
      if (failed >= 0) throw this.#explained("BF.INSERT", flags[failed]);
    };
    const work = pipeline(calls.length, (index) => send(calls[index] as Item[]), receive);
    return answers.after(work, isAdd);
  }

  async #checkType(alsoAllowed?: string): Promise<void> {
    const type = `${await this.connection.command("TYPE", this.key)}`;
    if (type === alsoAllowed || BLOOM_TYPES.includes(type)) return;
    throw type === "none" ? this.#missing() : this.#wrongType();
  }

  #command(name: string, args: readonly Argument[] = [], key = this.key, bytes = 0): Promise<Reply> {
    return this.connection.command(name, key, args, this.timeoutFor(bytes)).catch((error) => {
      throw this.#explained(name, error);
    });
  }

  /** The servers word their errors differently. */
  #explained(command: string, cause: unknown): unknown {
    const message = `${(cause as Error | undefined)?.message}`;
    if (/^ERR unknown command/i.test(message)) {
      const lack = /DUMP|CHUNK/.test(command)
        ? "pull and push need RedisBloom itself, and other servers with BF.* commands keep another format"
        : "it lacks the RedisBloom module";
      return new Error(`The server has no ${command}: ${lack}. SharedFilter works on plain Redis and Valkey`, {
        cause,
      });
    }
    if (/^(ERR Invalid argument: )?WRONGTYPE/.test(message)) return this.#wrongType();
    if (/^ERR (key is )?not found/.test(message) && command !== "BF.LOADCHUNK") return this.#missing();
    if (!/^ERR non ?scaling filter is full/.test(message)) return cause;
    return new FilterFullError(`The filter "${this.key}" is full: it does not scale, and holds its capacity`, {
      cause,
    });
  }

  #missing(): Error {
    const message = `There is no filter at "${this.key}": the key does not exist; reserve() or push() creates it`;
    return lost("missing", message);
  }

  #wrongType(): Error {
    return new IncompatibleFilterError(`The key "${this.key}" holds another type than a Bloom filter (WRONGTYPE)`);
  }
}

/**
 * A handle on the `BF.*` filter at this key. The filter need not exist yet.
 * @param redis A connected client of `ioredis`, `iovalkey` or `redis`.
 */
export async function openRedisBloom(
  redis: RedisClient,
  key: string,
  options: LiveRedisBloomOptions = {},
): Promise<LiveRedisBloomFilter> {
  const { create = true, timeout: _, ...sizes } = checkOptions(options, [...REDISBLOOM_OPTIONS, "create", "timeout"]);
  checkReservation(sizes);
  const filter = new LiveRedisBloomFilter(redis, key, options);
  if (checkBoolean("create", create) && Object.values(sizes).some((size) => size !== undefined)) {
    await filter.reserve(sizes);
    return filter;
  }
  // This finds a server without the module at once. What is wrong with the key is for each call to say.
  await filter.info().catch((error) => {
    if (!(error instanceof FilterUnavailableError || error instanceof IncompatibleFilterError)) throw error;
  });
  return filter;
}
