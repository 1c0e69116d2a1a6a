// The three filters on one input at one size, through each route, in turns with Guava.
import { type Batch, type Key, lines } from "bloomery";
import { makeKeys } from "../harness/keys.ts";
import { type Input, INPUTS as WIDE } from "../wide/inputs.ts";
import { type Foreign, type Funnel, filled, SUBJECTS, type SubjectName, startJava } from "./subjects.ts";

const WIDE_NAMES = [
  "CJK, 4 characters",
  "CJK, 24 characters",
  "Emoji, 5",
  "1 KB strings",
  "Bigints",
  "Byte keys, 16",
  "user:123456",
  "user:123456 at 1e-6",
  "user:123456, grown from 10",
] as const;

export const INPUTS: Record<string, Input> = {
  Longs: { key: (index) => 1e12 + 7919 * index },
  UUIDs: { key: (index) => makeKeys("uuid", index, 1)[0] as string },
  ...Object.fromEntries(WIDE_NAMES.map((name) => [name, WIDE[name]])),
};

export interface Job {
  input: string;
  size: number;
  subjects: SubjectName[];
  passes: number;
}

/** Nanoseconds per key as add, hit and miss, for "Guava" and for each "subject, route". */
export type Times = Record<string, number[]>;

const KEYS_PER_PASS = 50_000;

/** Returns the keys that answered true, where it adds or looks up. */
type Run = (filter: Foreign, adds: boolean) => number | Uint8Array;

function singly(keys: Key[]): Run {
  return (filter, adds) => {
    let count = 0;
    if (adds) for (let at = 0; at < keys.length; at++) count += +filter.add(keys[at] as Key);
    else for (let at = 0; at < keys.length; at++) count += +filter.contains(keys[at] as Key);
    return count;
  };
}

function inBatch(batch: () => Batch): Run {
  return (filter, adds) => (adds ? filter.addMany(batch()) : filter.containsMany(batch()));
}

function inThrees(keys: Key[]): Run {
  const batches = Array.from({ length: Math.ceil(keys.length / 3) }, (_, at) => keys.slice(3 * at, 3 * at + 3));
  return (filter, adds) => {
    let count = 0;
    for (const batch of batches) count += total(adds ? filter.addMany(batch) : filter.containsMany(batch));
    return count;
  };
}

function total(answers: number | Uint8Array): number {
  if (typeof answers === "number") return answers;
  let sum = 0;
  for (let at = 0; at < answers.length; at++) sum += answers[at] as number;
  return sum;
}

/** `packed` is a BigInt64Array, or lines that end in CRLF. */
export const ROUTES = {
  call: singly,
  array: (keys) => inBatch(() => keys),
  packed(keys, funnel) {
    if (funnel === "byteArray") return undefined;
    const batch =
      funnel === "long" ? BigInt64Array.from(keys as number[], BigInt) : lines(Buffer.from(keys.join("\r\n")));
    return inBatch(() => batch);
  },
  generator: (keys) =>
    inBatch(function* () {
      for (const key of keys) yield key;
    }),
  threes: inThrees,
} satisfies Record<string, (keys: Key[], funnel: Funnel) => Run | undefined>;

/** The same five numbers as from GuavaBench.java. */
function pass(template: Foreign, copies: number, present: Run, absent: Run): number[] {
  const filters = Array.from({ length: copies }, () => template.clone());
  const steps = [present, present, absent].map((run, step) => {
    const start = performance.now();
    const answers = filters.map((filter) => run(filter, step === 0));
    return [1e6 * (performance.now() - start), answers.reduce((sum: number, each) => sum + total(each), 0)];
  });
  for (const filter of filters) filter.dispose();
  return [...steps.map(([time]) => time), ...steps.slice(1).map(([, count]) => count)] as number[];
}

export async function measure({ input, size, subjects, passes }: Job): Promise<Times> {
  const { key, errorRate = 0.01, startCapacity, maxKeys = KEYS_PER_PASS } = INPUTS[input] as Input;
  const funnel = typeof key(0) === "string" ? "stringUtf8" : typeof key(0) === "object" ? "byteArray" : "long";
  // A small filter is copied until a pass is long enough to time. A large one starts nearly full.
  const count = Math.min(size, maxKeys);
  const copies = Math.round(maxKeys / count);
  const keysFrom = (first: number): Key[] => Array.from({ length: count }, (_, index) => key(first + index));
  const [present, absent] = [keysFrom(0), keysFrom(count)];
  const templateOf = (name: SubjectName): Foreign => {
    const capacity = (name === "RedisBloomFilter" && startCapacity) || size;
    return filled(SUBJECTS[name].create(capacity, errorRate, funnel), size - count);
  };

  const guava = templateOf("GuavaFilter");
  const java = startJava(guava, funnel, present, absent);
  const contenders: Record<string, () => number[] | Promise<number[]>> = { Guava: () => java.time("pass", copies) };
  for (const name of subjects) {
    const template = name === "GuavaFilter" ? guava : templateOf(name);
    for (const [route, prepare] of Object.entries(ROUTES)) {
      const [hits, misses] = [prepare(present, funnel), prepare(absent, funnel)];
      if (hits && misses) contenders[`${name}, ${route}`] = () => pass(template, copies, hits, misses);
    }
  }
  // The JVM takes longer than Node to reach its speed.
  for (let turn = 0; turn < 10; turn++) await java.time("pass", copies);
  const best: Times = {};
  const falsePositivesOf = new Map<string, unknown>();
  for (let turn = 0; turn < passes; turn++) {
    for (const [name, run] of Object.entries(contenders)) {
      const [add, hit, miss, found, falsePositives] = await run();
      const system = name.replace(/Filter.*/, "");
      if (found !== count * copies || falsePositives !== (falsePositivesOf.get(system) ?? falsePositives)) {
        throw new Error(`${name} gave other answers`);
      }
      falsePositivesOf.set(system, falsePositives);
      best[name] = [add, hit, miss].map((time, at) => Math.min(best[name]?.[at] ?? Infinity, Number(time) / found));
    }
  }
  java.stop();
  return best;
}
