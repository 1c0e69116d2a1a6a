// One library on one workload. It uses nothing from Node, so it runs in any runtime.
import { type Batch, lines } from "bloomery";
import { makeKeys } from "../harness/keys.ts";
import { bestTime } from "../harness/timing.ts";
import { LIBRARIES, type Library, type LibraryName, type Subject } from "./libraries.ts";
import type { Workload } from "./workloads.ts";

export interface Job {
  library: LibraryName;
  workload: Workload;
  passes: number;
}

export interface Measurement {
  keys: number;
  /** Nanoseconds per key. */
  add: number;
  hit: number;
  miss: number;
  rate: number;
  bitsPerKey?: number | undefined;
}

type Input = (string | number)[] | Uint32Array | Uint8Array;

const KEYS_PER_PASS = 1e6;
/** Filler integers start here, clear of the timed keys. */
const FILLER_START = 2e8;

function makeInput({ shape, route }: Workload, from: number, count: number): Input {
  const keys = makeKeys(shape, from, count);
  if (route === "Uint32Array") return Uint32Array.from(keys as number[]);
  return route === "lines" ? new TextEncoder().encode(keys.join("\n")) : keys;
}

function asBatch(input: Input): Batch {
  return input instanceof Uint8Array ? lines(input) : input;
}

function asKeys(input: Input): ArrayLike<string | number> {
  return input instanceof Uint8Array ? new TextDecoder().decode(input).split("\n") : input;
}

function addEach(subject: Subject, keys: ArrayLike<string | number>): void {
  for (let index = 0; index < keys.length; index++) subject.add(keys[index] as string);
}

function countEach(subject: Subject, keys: ArrayLike<string | number>): number {
  let found = 0;
  for (let index = 0; index < keys.length; index++) if (subject.has(keys[index] as string)) found++;
  return found;
}

function fill(subject: Subject, count: number): void {
  const keys = new Uint32Array(KEYS_PER_PASS);
  for (let done = 0; done < count; done += keys.length) {
    for (let index = 0; index < keys.length; index++) keys[index] = FILLER_START + done + index;
    // Not through addEach, whose call site must see only the workload's keys.
    if (subject.addMany) subject.addMany(keys);
    else for (const key of keys) subject.add(key);
  }
}

export async function measure({ library, workload, passes }: Job): Promise<Measurement> {
  const { load, maxKeys = Infinity }: Library = LIBRARIES[library];
  const create = await load();
  const capacity = Math.min(workload.capacity, maxKeys);
  const keys = Math.min(capacity, KEYS_PER_PASS);
  // A large filter gets other keys in each pass, or the last pass would leave theirs in the cache.
  const large = capacity > keys;
  const sets = large ? passes + 1 : 1;
  const present = Array.from({ length: sets }, (_, set) => makeInput(workload, set * keys, keys));
  const absent = Array.from({ length: sets }, (_, set) => makeInput(workload, (sets + set) * keys, keys));

  let subject = create(capacity);
  if (large) fill(subject, capacity - sets * keys);
  const batched = workload.route !== "call" && subject.addMany !== undefined;
  let turn = 0;
  const next = (inputs: Input[]): Input => inputs[turn++ % sets] as Input;

  const add = bestTime(
    keys,
    passes,
    () => (batched ? subject.addMany?.(asBatch(next(present))) : addEach(subject, asKeys(next(present)))),
    () => {
      if (!large) subject = create(capacity);
    },
  );
  const lookUp = (inputs: Input[]): [time: number, found: number] => {
    let found = 0;
    let flags: Uint8Array | undefined;
    const time = bestTime(keys, passes, () => {
      if (batched) flags = subject.hasMany?.(asBatch(next(inputs)));
      else found = countEach(subject, asKeys(next(inputs)));
    });
    return [time, flags?.reduce((sum, flag) => sum + flag, 0) ?? found];
  };
  const [hit, found] = lookUp(present);
  if (found !== keys) throw new Error(`${library} lost ${keys - found} keys`);
  const [miss, falsePositives] = lookUp(absent);
  const bits = subject.bits();
  return { keys: capacity, add, hit, miss, rate: falsePositives / keys, bitsPerKey: bits && bits / capacity };
}
