import { BloomFilter } from "bloomery";
import { SharedFilter, type SharedFilterOptions } from "bloomery/redis";
import { batches, type Contest, type Id, inChunks, inFlight, type Redis, ready, send, uuids } from "./contest.ts";

/** `SharedFilter` beside a set in Redis. With no window, an add's time is its work and not its wait. */
export async function* sharedContests(redis: Redis, full: boolean): AsyncGenerator<Contest> {
  const open = (options: SharedFilterOptions = {}, name = "filter") => SharedFilter.open(redis, name, options);
  let last: SharedFilter | undefined;
  const empty = async (options: SharedFilterOptions): Promise<SharedFilter> => {
    await last?.drop();
    last = await open(options);
    return last;
  };
  const addToSet = (keys: ArrayLike<Id>) => inChunks(keys, (chunk) => send(redis, "SADD", "set", ...chunk));
  const askSet = (keys: ArrayLike<Id>) =>
    ready(() => inChunks(keys, (chunk) => send(redis, "SMISMEMBER", "set", ...chunk)));
  const fillSet = (keys: ArrayLike<Id>) => () => send(redis, "UNLINK", "set").then(() => () => addToSet(keys));

  async function* batchContests(title: string, keys: Id[] | Uint32Array, options: SharedFilterOptions) {
    const fill = () => empty({ ...options, window: 0 }).then((filter) => () => filter.addMany(keys));
    yield [`addMany, ${title}`, fill, "SADD", fillSet(keys)] satisfies Contest;
    const filter = await empty(options);
    await filter.addMany(keys);
    await filter.info();
    yield [
      `containsMany, ${title}`,
      ready(() => filter.containsMany(keys)),
      "SMISMEMBER",
      askSet(keys),
    ] satisfies Contest;
  }

  async function* wholeContests(title: string, keys: Id[] | Uint32Array): AsyncGenerator<Contest> {
    const filter = await empty({ capacity: keys.length, window: 0 });
    const upload = () => send(redis, "SET", "plain", Buffer.from(BloomFilter.from(keys).export()));
    yield [`rebuild, ${title}`, ready(() => filter.rebuild(() => keys)), "Build and SET", ready(upload)];
    const get = ready(() => send(redis, "GET", "plain"));
    yield [`open and close, ${title}`, ready(async () => (await open()).close()), "GET", get];
    yield [`export, ${title}`, ready(() => filter.export()), "GET", get];
    yield [`info, ${title}`, ready(() => filter.info()), "SCARD", ready(() => send(redis, "SCARD", "set"))];
  }

  for (const [title, make] of Object.entries(batches(full))) {
    const keys = make();
    yield* batchContests(title, keys, { capacity: Math.max(1e6, keys.length) });
    if (/^10(,000)? (UUIDs|million)/.test(title)) yield* wholeContests(title, keys);
  }
  if (full) return;

  const keys = uuids(100_000);
  yield* batchContests("100,000, sized for 100 million", keys, { capacity: 1e8 });
  yield* batchContests("100,000, grown from 1,000", keys, { capacity: 1000 });
  yield* batchContests("100,000, three shards", keys, { capacity: 1e6, shards: 3 });
  yield* batchContests("100,000, no replica", keys, { capacity: 1e6, replica: false });

  const few = keys.slice(0, 3000);
  const threes = Array.from({ length: 1000 }, (_, index) => few.slice(3 * index, 3 * index + 3));
  const adding = (use: (filter: SharedFilter) => Promise<unknown>) => async () => {
    const filter = await empty({ capacity: 1e6, window: 0 });
    return () => use(filter);
  };
  const sadd = (key: string) => send(redis, "SADD", "set", key);
  const generate = adding((filter) => filter.addMany(keys.values()));
  yield ["addMany, generator of 100,000", generate, "SADD", fillSet(keys)];
  for (const loops of [1, 100]) {
    const singles = few.slice(0, loops === 1 ? 500 : undefined);
    const ours = adding((filter) => inFlight(loops, singles, (key) => filter.add(key)));
    yield [`${singles.length} adds, ${loops} in flight`, ours, "SADD", ready(() => inFlight(loops, singles, sadd))];
  }
  const ask = ready(() => inFlight(100, few, (key) => send(redis, "SISMEMBER", "set", key)));
  const askThrees = ready(() => inFlight(100, threes, (three) => send(redis, "SMISMEMBER", "set", ...three)));
  for (const options of [{}, { shards: 3 }, { replica: false }]) {
    const filter = await empty({ capacity: 1e6, ...options });
    await filter.addMany(few);
    const title = `100 in flight, ${JSON.stringify(options)}`;
    yield [`3000 lookups, ${title}`, ready(() => inFlight(100, few, (key) => filter.contains(key))), "SISMEMBER", ask];
    const ours = ready(() => inFlight(100, threes, (three) => filter.containsMany(three)));
    yield [`1000 batches of three, ${title}`, ours, "SMISMEMBER", askThrees];
  }
  for (const count of [100, 1000]) {
    const filters = await Promise.all(keys.slice(0, count).map((name) => open({ capacity: 1000 }, name)));
    let turn = 0;
    const inTurn = ready(() => inFlight(100, few, (key) => (filters[turn++ % count] as SharedFilter).contains(key)));
    yield [`3000 lookups, ${count} filters in turn`, inTurn, "SISMEMBER", ask];
    await Promise.all(filters.map((filter) => filter.close()));
  }
}
