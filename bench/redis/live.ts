import { RedissonFilter } from "bloomery/interop";
import { type LiveFilter, openRedisBloom, openRedisson } from "bloomery/redis";
import { batches, type Contest, inChunks, inFlight, type Redis, ready, send, uuids } from "./contest.ts";

interface System {
  open(capacity: number): Promise<LiveFilter>;
  add: [name: string, send: (keys: string[]) => Promise<unknown>];
  contains: [name: string, send: (keys: string[]) => Promise<unknown>];
}

async function* liveContests(redis: Redis, full: boolean, { open, add, contains }: System): AsyncGenerator<Contest> {
  const empty = (capacity: number) => send(redis, "FLUSHALL").then(() => open(Math.max(1e6, capacity)));
  for (const [title, make] of Object.entries(batches(full))) {
    const keys = make();
    const fill = () => empty(keys.length).then((filter) => () => filter.addMany(keys));
    yield [`addMany, ${title}`, fill, add[0], () => empty(keys.length).then(() => () => inChunks(keys, add[1]))];
    const filter = await empty(keys.length);
    await filter.addMany(keys);
    const peer = ready(() => inChunks(keys, contains[1]));
    yield [`containsMany, ${title}`, ready(() => filter.containsMany(keys)), contains[0], peer];
  }
  if (full) return;
  for (const loops of [1, 100]) {
    const keys = uuids(loops === 1 ? 200 : 1000);
    const title = `${keys.length} calls, ${loops} in flight`;
    const fill = () => empty(0).then((filter) => () => inFlight(loops, keys, (key) => filter.add(key)));
    const fillPeer = () => empty(0).then(() => () => inFlight(loops, keys, (key) => add[1]([key])));
    yield [`add, ${title}`, fill, add[0], fillPeer];
    const filter = await empty(0);
    await filter.addMany(keys);
    const peer = ready(() => inFlight(loops, keys, (key) => contains[1]([key])));
    yield [`contains, ${title}`, ready(() => inFlight(loops, keys, (key) => filter.contains(key))), contains[0], peer];
  }
}

export function redisBloomContests(redis: Redis, full: boolean): AsyncGenerator<Contest> {
  return liveContests(redis, full, {
    open: (capacity) => openRedisBloom(redis, "filter", { capacity, timeout: 30_000 }),
    add: ["BF.MADD", (keys) => send(redis, "BF.MADD", "filter", ...keys)],
    contains: ["BF.MEXISTS", (keys) => send(redis, "BF.MEXISTS", "filter", ...keys)],
  });
}

/** The peer is spared the hashing, and sends seven bits a key in one BITFIELD, which beats SETBIT and GETBIT. */
export async function* redissonContests(redis: Redis, full: boolean): AsyncGenerator<Contest> {
  const sizes = (capacity: number) => ({ capacity, errorRate: 0.01, codec: "StringCodec" }) as const;
  let offset = 0;
  const bitfield = (keys: string[], set: boolean): Promise<unknown> => {
    const words = ["filter"];
    for (let left = 7 * keys.length; left > 0; left--) {
      offset = (offset + 5_923_477) % 9_585_058;
      if (set) words.push("SET", "u1", `${offset}`, "1");
      else words.push("GET", "u1", `${offset}`);
    }
    return send(redis, "BITFIELD", ...words);
  };
  const open = (capacity: number) => openRedisson(redis, "filter", { ...sizes(capacity), timeout: 30_000 });
  yield* liveContests(redis, full, {
    open,
    add: ["BITFIELD", (keys) => bitfield(keys, true)],
    contains: ["BITFIELD", (keys) => bitfield(keys, false)],
  });
  for (const capacity of full ? [1e7] : [10, 10_000]) {
    const [filter, local] = [await open(capacity), new RedissonFilter(sizes(capacity))];
    local.addMany(new Uint32Array(capacity).map((_, index) => index));
    const set = ready(() => send(redis, "SET", "plain", Buffer.from(local.export().buffer)));
    yield [`push, ${capacity} keys`, ready(() => filter.push(local)), "SET", set];
    yield [`pull, ${capacity} keys`, ready(() => filter.pull()), "GET", ready(() => send(redis, "GET", "plain"))];
    yield [
      `info, ${capacity} keys`,
      ready(() => filter.info()),
      "BITCOUNT",
      ready(() => send(redis, "BITCOUNT", "plain")),
    ];
  }
  const config = ready(() => send(redis, "HGETALL", "{filter}:config"));
  yield ["open and close", ready(async () => (await open(10)).close()), "HGETALL", config];
}
