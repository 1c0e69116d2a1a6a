// A server's BF.* commands on one key, with the servers' many wordings of an error made one.
import { FilterFullError, IncompatibleFilterError } from "../../errors.ts";
import type { Argument, Connection, Reply } from "../connection.ts";
import { unavailable } from "../shared/errors.ts";
import { timeoutFor } from "./live-filter.ts";

/** What TYPE answers under RedisBloom or Kvrocks, and under valkey-bloom. */
const BLOOM_TYPES = ["MBbloom--", "bloomfltr"];

export class BloomCommands {
  constructor(
    readonly connection: Connection,
    readonly key: string,
  ) {}

  /** `bytes` is the size of a transfer. */
  send(name: string, args: readonly Argument[] = [], bytes = 0, key = this.key): Promise<Reply> {
    return this.connection.command(name, key, args, timeoutFor(this.connection, bytes)).catch((error) => {
      throw this.explained(name, error);
    });
  }

  async checkType(alsoAllowed?: string): Promise<void> {
    const type = `${await this.send("TYPE")}`;
    if (type === alsoAllowed || BLOOM_TYPES.includes(type)) return;
    throw type === "none" ? this.#missing() : this.#wrongType();
  }

  explained(command: string, cause: unknown): unknown {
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
    return unavailable("missing", message);
  }

  #wrongType(): Error {
    return new IncompatibleFilterError(`The key "${this.key}" holds another type than a Bloom filter (WRONGTYPE)`);
  }
}
