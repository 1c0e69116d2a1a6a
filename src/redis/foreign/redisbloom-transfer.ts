// Moves a whole filter by BF.SCANDUMP and BF.LOADCHUNK.
import { ignore } from "../../async/time.ts";
import { RedisBloomFilter } from "../../interop/redisbloom.ts";
import type { Chain } from "../../interop/redisbloom-chain.ts";
import { readHeader } from "../../interop/redisbloom-header.ts";
import { damaged } from "../../interop/saved.ts";
import { totalBytes } from "../../interop/table.ts";
import { type Reply, Script } from "../connection.ts";
import { UPLOAD_TTL } from "./live-filter.ts";
import type { BloomCommands } from "./redisbloom-commands.ts";

const DUMP_CHUNK_BYTES = 1 << 24;
const LOAD_CHUNK_BYTES = 1 << 20;
const PULL_ATTEMPTS = 3;

/** A script, so that a cluster's client sends it to the key's node. */
const RUN_ID = /* @__PURE__ */ new Script("return string.match(redis.call('INFO', 'server'), 'run_id:%x+')");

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

/** The data of every chunk, or nothing if they did not all come from one filter. */
async function dump(commands: BloomCommands): Promise<Uint8Array[] | undefined> {
  const scan = async (iterator: number, bytes = 0): Promise<[number, Uint8Array]> => {
    const [next, data] = (await commands.send("BF.SCANDUMP", [iterator], bytes)) as [Reply, Uint8Array | null];
    return [Number(next), data ?? new Uint8Array()];
  };
  const [, header] = await scan(0);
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

export async function pull(commands: BloomCommands): Promise<RedisBloomFilter> {
  for (let attempt = 0; attempt < PULL_ATTEMPTS; attempt++) {
    const chunks = await dump(commands);
    if (chunks) return RedisBloomFilter.import(Buffer.concat(chunks), { maxBytes: Infinity });
  }
  throw new Error(`The filter "${commands.key}" was replaced during each of ${PULL_ATTEMPTS} attempts to pull it`);
}

/**
 * A failover can keep the upload and lose one of its chunks, which would leave zeros. So the upload gets
 * a second name once it is whole, and only if one server has seen all that. Any server with that name has every chunk.
 */
export async function push(commands: BloomCommands, filter: RedisBloomFilter): Promise<void> {
  const { connection, key } = commands;
  const chunks = filter.exportChunks(LOAD_CHUNK_BYTES);
  // If the key has no hash tag, the one at the end puts the upload in its slot.
  const [partial, whole] = [1, 2].map(() => `${key}:push:${crypto.randomUUID()}{${key}}`) as [string, string];
  // A user who may not run scripts or INFO can still push.
  const server = (): Promise<string | undefined> => connection.run(RUN_ID, [key]).then(String, () => undefined);
  const first = await server();
  try {
    for (const chunk of chunks) {
      await Promise.all([
        commands.send("BF.LOADCHUNK", chunk, chunk[1].length, partial),
        commands.send("PEXPIRE", [UPLOAD_TTL], chunk[1].length, partial),
      ]);
    }
    await commands.send("RENAME", [whole], 0, partial);
    const [last] = await Promise.all([server(), commands.checkType("none")]);
    if (last !== first) throw new Error(`The server changed during the push, so the filter "${key}" is unchanged`);
    // RENAME carries the time to live along, and a pool of connections keeps no order.
    await commands.send("PERSIST", [], 0, whole);
    await commands.send("RENAME", [key], 0, whole);
  } catch (error) {
    connection.command("DEL", partial, [whole]).catch(ignore);
    throw error;
  }
}
