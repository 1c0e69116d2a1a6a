// Operations on a whole filter, each taking turns with `bloomfilter` or a plain copy.
import { BloomFilter, CuckooFilter, type Filter, FuseFilter, importFilter, lines, WindowFilter } from "bloomery";
import { BloomFilter as Peer } from "bloomfilter";

export interface Job {
  kind: keyof typeof KINDS;
  size: number;
}

/** Nanoseconds for ours and for what it stands beside. */
export type Times = Record<string, { beside: string; ours: number; theirs: number }>;

type Pair = [ours: () => unknown, beside: string, theirs: () => unknown];

const MAX_ROUNDS = 12;
const MS_PER_PAIR = 1000;
const PASS_NS = 1e7;

function peerOf(keys: Uint32Array): Peer {
  const peer = Peer.withTargetError(keys.length, 0.01);
  for (const key of keys) peer.add(key);
  return peer;
}

/** Enough to miss the cache in a large filter. */
const MAX_LOOKUPS = 100_000;

function countEach(keys: Uint32Array, has: (key: number) => boolean): number {
  let found = 0;
  for (const key of keys) if (has(key)) found++;
  return found;
}

function everyKind<Kind extends Filter>(
  keys: Uint32Array,
  build: () => Kind,
  ownPairs: (filter: Kind, peer: Peer, some: Uint32Array) => Record<string, Pair>,
): Record<string, Pair> {
  const filter = build();
  const bytes = filter.export();
  const peer = peerOf(keys);
  const json = JSON.stringify(peer);
  const some = keys.subarray(0, MAX_LOOKUPS);
  const peerLookups = (): number => countEach(some, (key) => peer.test(key));
  return {
    "Make and fill": [build, "bloomfilter", () => peerOf(keys)],
    contains: [() => countEach(some, (key) => filter.contains(key)), "bloomfilter", peerLookups],
    containsMany: [() => filter.containsMany(some), "bloomfilter", peerLookups],
    info: [() => filter.info(), "bloomfilter", () => peer.size() + peer.error()],
    export: [() => filter.export(), "bloomfilter", () => JSON.stringify(peer)],
    import: [() => importFilter(bytes), "bloomfilter", () => Peer.fromJSON(json)],
    ...ownPairs(filter, peer, some),
  };
}

function creating(capacity: number, create: () => Filter): Pair {
  return [create, "bloomfilter", () => Peer.withTargetError(capacity, 0.01)];
}

function bloomPairs(filter: BloomFilter, peer: Peer, some: Uint32Array): Record<string, Pair> {
  const { capacity } = filter.info();
  const bytes = filter.export();
  const cleared = filter.clone();
  const text = new TextEncoder().encode(some.join("\n"));
  const selected = (): Uint8Array => lines(text).select(filter.containsMany(lines(text)), true);
  const filtered = (): Uint8Array => {
    const found = new TextDecoder()
      .decode(text)
      .split("\n")
      .filter((key) => peer.test(key));
    return new TextEncoder().encode(found.join("\n"));
  };
  return {
    new: creating(capacity, () => new BloomFilter({ capacity })),
    union: [() => filter.union(filter), "bloomfilter", () => Peer.union(peer, peer)],
    intersection: [() => filter.intersection(filter), "bloomfilter", () => Peer.intersection(peer, peer)],
    clone: [() => filter.clone(), "bloomfilter", () => new Peer(peer.buckets, peer.k)],
    "lines and select": [selected, "bloomfilter", filtered],
    "exportStream into importStream": [
      () => BloomFilter.importStream(filter.exportStream()),
      "a copy through a Blob's stream",
      () => new Response(new Blob([bytes as BlobPart]).stream()).arrayBuffer(),
    ],
    clear: [() => cleared.clear(), "a plain fill", () => bytes.fill(0)],
  };
}

function cuckooPairs(filter: CuckooFilter, peer: Peer, some: Uint32Array): Record<string, Pair> {
  const { capacity } = filter.info();
  const twice = (): number => countEach(some, (key) => peer.test(key) && peer.add(key) === undefined);
  return {
    new: creating(capacity, () => new CuckooFilter({ capacity })),
    "delete and add": [
      () => countEach(some, (key) => filter.delete(key) && filter.add(key)),
      "bloomfilter's test and add",
      twice,
    ],
    "deleteMany and addMany": [
      () => filter.deleteMany(some) && filter.addMany(some),
      "bloomfilter's test and add",
      twice,
    ],
  };
}

const KINDS = {
  BloomFilter: (keys: Uint32Array) => everyKind(keys, () => BloomFilter.from(keys), bloomPairs),
  CuckooFilter: (keys: Uint32Array) => everyKind(keys, () => CuckooFilter.from(keys), cuckooPairs),
  FuseFilter: (keys: Uint32Array) =>
    everyKind(
      keys,
      () => FuseFilter.from(keys),
      () => ({}),
    ),
  WindowFilter(keys: Uint32Array): Record<string, Pair> {
    // All the keys arrive within one slice, a quarter of the window.
    const create = (): WindowFilter => new WindowFilter({ window: 3_600_000, capacity: 4 * keys.length });
    const build = (): WindowFilter => {
      const filter = create();
      filter.addMany(keys);
      return filter;
    };
    return everyKind(keys, build, (filter, peer, some) => ({
      new: creating(keys.length, create),
      add: [
        () => countEach(some, (key) => filter.add(key)),
        "bloomfilter",
        () => countEach(some, (key) => peer.add(key) === undefined),
      ],
    }));
  },
};

/** Each call times a pass of about PASS_NS. It awaits only what returns a promise. */
function timer(work: () => unknown): () => Promise<number> {
  let last = Infinity;
  return async () => {
    const repeats = Math.max(1, Math.round(PASS_NS / last));
    const start = performance.now();
    for (let repeat = 0; repeat < repeats; repeat++) {
      const result = work();
      if (result instanceof Promise) await result;
    }
    last = ((performance.now() - start) * 1e6) / repeats;
    // Lets finalizers run, as they do between a real program's tasks.
    await new Promise(setImmediate);
    return last;
  };
}

export async function measure({ kind, size }: Job): Promise<Times> {
  const times: Times = {};
  for (const [name, [ours, beside, theirs]] of Object.entries(KINDS[kind](new Uint32Array(size).map((_, at) => at)))) {
    const timers = [timer(ours), timer(theirs)] as const;
    const best = { beside, ours: Infinity, theirs: Infinity };
    const deadline = performance.now() + MS_PER_PAIR;
    for (let round = 0; round < MAX_ROUNDS && performance.now() < deadline; round++) {
      best.ours = Math.min(best.ours, await timers[0]());
      best.theirs = Math.min(best.theirs, await timers[1]());
    }
    times[name] = best;
  }
  return times;
}
