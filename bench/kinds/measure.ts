// One filter on one shape of key.
import { type KeyShape, makeKeys } from "../harness/keys.ts";
import { bestTime } from "../harness/timing.ts";
import { CONTENDERS, type Contender, type ContenderName, type PlainKey, type Subject } from "./contenders.ts";

export interface Job {
  contender: ContenderName;
  shape: KeyShape;
  keys: number;
  passes: number;
}

/** Times are nanoseconds per key. */
export interface Measurement {
  keys: number;
  build: number;
  add?: number | undefined;
  hit: number;
  miss: number;
  batchHit?: number | undefined;
  delete?: number | undefined;
  rate: number;
  /** Added keys that it did not find. */
  lost: number;
  bitsPerKey?: number | undefined;
}

function addEach(subject: Subject, keys: PlainKey[]): void {
  for (let index = 0; index < keys.length; index++) subject.add?.(keys[index] as PlainKey);
}

function deleteEach(subject: Subject, keys: PlainKey[]): void {
  for (let index = 0; index < keys.length; index++) subject.delete?.(keys[index] as PlainKey);
}

function countEach(subject: Subject, keys: PlainKey[]): number {
  let found = 0;
  for (let index = 0; index < keys.length; index++) if (subject.has(keys[index] as PlainKey)) found++;
  return found;
}

export async function measure({ contender, shape, keys: wanted, passes }: Job): Promise<Measurement> {
  const { load, maxKeys = Infinity }: Contender = CONTENDERS[contender];
  const { empty, build } = await load();
  const keys = Math.min(wanted, maxKeys);
  const present = makeKeys(shape, 0, keys);
  const absent = makeKeys(shape, keys, keys);
  const time = (pass: () => unknown, beforeEach?: () => void): number => bestTime(keys, passes, pass, beforeEach);

  let subject: Subject = { has: () => false };
  const replace = (next: () => Subject) => (): void => {
    subject.filter?.dispose();
    subject = next();
  };
  const rebuild = replace(() => build(present));
  let found = 0;
  const times = { build: time(rebuild), hit: time(() => (found = countEach(subject, present))) };
  const lost = keys - found;
  const miss = time(() => (found = countEach(subject, absent)));
  const { filter } = subject;
  const batch = shape === "integer" ? Uint32Array.from(present as number[]) : present;
  const info = filter?.info();
  return {
    keys,
    ...times,
    miss,
    lost,
    rate: found / keys,
    bitsPerKey: info && (8 * info.bytes) / info.capacity,
    batchHit: filter && time(() => filter.containsMany(batch)),
    delete: subject.delete && time(() => deleteEach(subject, present), rebuild),
    add:
      empty &&
      time(
        () => addEach(subject, present),
        replace(() => empty(keys)),
      ),
  };
}
