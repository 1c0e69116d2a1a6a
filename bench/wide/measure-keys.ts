// One input at one size, through every route, taking turns with `bloomfilter`.
import { BloomFilter, type Key } from "bloomery";
import { BloomFilter as Peer } from "bloomfilter";
import { useEveryRoute } from "../harness/busy-program.ts";
import { bestTime } from "../harness/timing.ts";
import { INPUTS, type Input, type InputName } from "./inputs.ts";

export interface Job {
  input: InputName;
  size: number;
}

export type Route = "call" | "array" | "generator" | "threes";

/** Nanoseconds per key as add, hit and miss. */
export type Times = Partial<Record<Route, { ours: number[]; theirs: number[] }>>;

const KEYS_PER_PASS = 40_000;
const ROUNDS = 3;

/** What both libraries are adapted to. */
interface Subject {
  add(key: Key): unknown;
  contains(key: Key): boolean;
  addMany(keys: Iterable<Key> & object): unknown;
  containsMany(keys: Iterable<Key> & object): unknown;
}

type Run = (filters: Subject[], keys: Key[]) => unknown;

function* generate(keys: Key[]): Generator<Key> {
  for (const key of keys) yield key;
}

/** `bloomfilter` has no byte keys, and this is the fastest way to a string for short ones. */
function forPeer(key: Key): string | number | bigint {
  return typeof key === "object" ? String.fromCharCode.apply(null, key as unknown as number[]) : key;
}

class PeerSubject implements Subject {
  constructor(readonly peer: Peer) {}

  add(key: Key): void {
    this.peer.add(forPeer(key));
  }

  contains(key: Key): boolean {
    return this.peer.test(forPeer(key));
  }

  addMany(keys: Iterable<Key>): void {
    for (const key of keys) this.add(key);
  }

  containsMany(keys: Iterable<Key>): boolean[] {
    const answers: boolean[] = [];
    for (const key of keys) answers.push(this.contains(key));
    return answers;
  }
}

function inTurn(filters: Subject[], turn: number): Subject {
  return filters[turn % filters.length] as Subject;
}

function inThrees(keys: Key[], use: (batch: Key[], turn: number) => unknown): void {
  for (let at = 0; at + 2 < keys.length; at += 3) use([keys[at], keys[at + 1], keys[at + 2]] as Key[], at / 3);
}

const RUNS: Record<Route, [add: Run, contains: Run]> = {
  call: [
    (filters, keys) => keys.forEach((key, turn) => void inTurn(filters, turn).add(key)),
    (filters, keys) => keys.reduce((found: number, key, turn) => found + +inTurn(filters, turn).contains(key), 0),
  ],
  array: [([filter], keys) => filter?.addMany(keys), ([filter], keys) => filter?.containsMany(keys)],
  generator: [
    ([filter], keys) => filter?.addMany(generate(keys)),
    ([filter], keys) => filter?.containsMany(generate(keys)),
  ],
  threes: [
    (filters, keys) => inThrees(keys, (batch, turn) => inTurn(filters, turn).addMany(batch)),
    (filters, keys) => inThrees(keys, (batch, turn) => inTurn(filters, turn).containsMany(batch)),
  ],
};

export function measure({ input, size }: Job): Times {
  useEveryRoute();
  const { key, fresh, errorRate = 0.01, startCapacity, filters = 1, maxKeys = KEYS_PER_PASS }: Input = INPUTS[input];
  const capacity = Math.max(10, size / filters);
  const ours = Array.from(
    { length: filters },
    () => new BloomFilter({ capacity: startCapacity ?? capacity, errorRate }),
  );
  const theirs = ours.map(() => new PeerSubject(Peer.withTargetError(capacity, errorRate)));
  const large = size > maxKeys;
  if (large) {
    const filler = new Uint32Array(0.9 * capacity).map((_, index) => 2e8 + index);
    for (const filter of ours) filter.addMany(filler);
    // Half of a full filter's bits are set, and adding as many keys would take seconds.
    for (const { peer } of theirs) peer.buckets.set(peer.buckets.map(() => Math.random() * 2 ** 32));
  }
  const distinct = Math.min(capacity * filters, maxKeys);
  const makeKeys = (set: number): Key[] =>
    Array.from({ length: maxKeys }, (_, at) => key(set * maxKeys + (at % distinct)));
  const sets = [0, 1].map(makeKeys);

  const times: Times = {};
  for (const [route, [add, contains]] of Object.entries(RUNS)) {
    if (filters > 1 && (route === "array" || route === "generator")) continue;
    const best = { ours: [Infinity, Infinity, Infinity], theirs: [Infinity, Infinity, Infinity] };
    for (let round = 0; round < ROUNDS; round++) {
      for (const [subjects, columns] of [
        [ours, best.ours],
        [theirs, best.theirs],
      ] as const) {
        for (const [column, run] of [add, contains, contains].entries()) {
          let keys = sets[column >> 1] as Key[];
          const renew = (): void => {
            if (fresh) keys = makeKeys(column >> 1);
          };
          const time = bestTime(maxKeys, 1, () => void run(subjects, keys), renew);
          columns[column] = Math.min(columns[column] as number, time);
        }
      }
    }
    times[route as Route] = best;
  }
  return times;
}
