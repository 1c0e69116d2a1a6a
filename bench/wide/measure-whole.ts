// Operations on a whole filter, each taking turns with `bloomfilter` or a plain copy.
import { BloomFilter, CuckooFilter, type Filter, FuseFilter, importFilter, WindowFilter } from "bloomery";
import { BloomFilter as Peer } from "bloomfilter";
import { bestTime } from "../harness/timing.ts";

export interface Job {
  kind: keyof typeof KINDS;
  size: number;
}

/** Nanoseconds for ours and for what it stands beside. */
export type Times = Record<string, { beside: string; ours: number; theirs: number }>;

type Pair = [ours: () => unknown, beside: string, theirs: () => unknown];

const ROUNDS = 6;
const PASS_NS = 1e7;

function peerOf(keys: Uint32Array): Peer {
  const peer = Peer.withTargetError(keys.length, 0.01);
  for (const key of keys) peer.add(key);
  return peer;
}

function everyKind(keys: Uint32Array, build: () => Filter, create?: () => Filter): Record<string, Pair> {
  const filter = build();
  const bytes = filter.export();
  const peer = peerOf(keys);
  const json = JSON.stringify(peer);
  return {
    ...(create && { new: [create, "bloomfilter", () => Peer.withTargetError(keys.length, 0.01)] }),
    "Make and fill": [build, "bloomfilter", () => peerOf(keys)],
    info: [() => filter.info(), "bloomfilter", () => peer.size() + peer.error()],
    export: [() => filter.export(), "bloomfilter", () => JSON.stringify(peer)],
    import: [() => importFilter(bytes), "bloomfilter", () => Peer.fromJSON(json)],
  };
}

const KINDS = {
  BloomFilter(keys: Uint32Array): Record<string, Pair> {
    const capacity = keys.length;
    const filter = BloomFilter.from(keys);
    const peer = Peer.withTargetError(capacity, 0.01);
    const bytes = filter.export();
    const cleared = filter.clone();
    return {
      ...everyKind(
        keys,
        () => BloomFilter.from(keys),
        () => new BloomFilter({ capacity }),
      ),
      union: [() => filter.union(filter), "bloomfilter", () => Peer.union(peer, peer)],
      intersection: [() => filter.intersection(filter), "bloomfilter", () => Peer.intersection(peer, peer)],
      clone: [() => filter.clone(), "bloomfilter", () => new Peer(peer.buckets, peer.k)],
      clear: [() => cleared.clear(), "fill", () => bytes.fill(0)],
    };
  },
  CuckooFilter: (keys: Uint32Array) =>
    everyKind(
      keys,
      () => CuckooFilter.from(keys),
      () => new CuckooFilter({ capacity: keys.length }),
    ),
  FuseFilter: (keys: Uint32Array) => everyKind(keys, () => FuseFilter.from(keys)),
  WindowFilter(keys: Uint32Array): Record<string, Pair> {
    const create = (): WindowFilter => new WindowFilter({ window: 3_600_000, capacity: 4 * keys.length });
    const build = (): Filter => {
      const filter = create();
      filter.addMany(keys);
      return filter;
    };
    return everyKind(keys, build, create);
  },
};

function timer(work: () => unknown): () => number {
  const timeOf = (repeats: number): number =>
    bestTime(repeats, 1, () => {
      for (let repeat = 0; repeat < repeats; repeat++) work();
    });
  let last = timeOf(1);
  return () => {
    last = timeOf(Math.ceil(PASS_NS / last));
    return last;
  };
}

export async function measure({ kind, size }: Job): Promise<Times> {
  const times: Times = {};
  for (const [name, [ours, beside, theirs]] of Object.entries(KINDS[kind](new Uint32Array(size).map((_, at) => at)))) {
    const timers = [timer(ours), timer(theirs)] as const;
    const best = { beside, ours: Infinity, theirs: Infinity };
    for (let round = 0; round < (size > 1e6 ? 1 : ROUNDS); round++) {
      best.ours = Math.min(best.ours, timers[0]());
      best.theirs = Math.min(best.theirs, timers[1]());
      // Lets finalizers run, as they do between a real program's tasks.
      await new Promise(setImmediate);
    }
    times[name] = best;
  }
  return times;
}
