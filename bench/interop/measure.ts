// One foreign filter on one kind of key, through each route, in turns with Guava if it is the rival.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type Batch, lines, type WritableFilter } from "bloomery";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "bloomery/interop";
import { makeKeys } from "../harness/keys.ts";

const KEYS = 1e6;
const size = { capacity: KEYS, errorRate: 0.01 };

export type Shape = "long" | "UUID";
export const OPERATIONS = ["add", "hit", "miss"] as const;

const FILTERS = {
  GuavaFilter: (shape: Shape) => new GuavaFilter({ ...size, funnel: shape === "long" ? "long" : "stringUtf8" }),
  RedisBloomFilter: () => new RedisBloomFilter(size),
  RedissonFilter: (shape: Shape) =>
    new RedissonFilter({ ...size, codec: "Kryo5Codec", integers: shape === "long" ? "Long" : undefined }),
};

type Keys = (string | number)[];

const ROUTES: Record<Shape, Record<string, (keys: Keys) => Batch>> = {
  long: {
    "single calls": (keys) => keys,
    "single calls, bigint": (keys) => keys.map(BigInt),
    array: (keys) => keys,
    BigInt64Array: (keys) => BigInt64Array.from(keys, BigInt),
  },
  UUID: {
    "single calls": (keys) => keys,
    array: (keys) => keys,
    lines: (keys) => lines(new TextEncoder().encode(keys.join("\n"))),
  },
};

export interface Job {
  filter: keyof typeof FILTERS;
  shape: Shape;
  passes: number;
}

/** Nanoseconds per key. */
export type Times = Record<(typeof OPERATIONS)[number], number>;

interface Pass extends Times {
  found: number;
  falsePositives: number;
}

/** The keys to add, then as many others. The longs are too large for an int. */
function keysOf(shape: Shape): Keys {
  if (shape === "UUID") return makeKeys("uuid", 0, 2 * KEYS);
  return Array.from({ length: 2 * KEYS }, (_, index) => 1e12 + 7919 * index);
}

function addEach(filter: WritableFilter, keys: Keys): number {
  let added = 0;
  for (let index = 0; index < keys.length; index++) if (filter.add(keys[index] as string)) added++;
  return added;
}

function countEach(filter: WritableFilter, keys: Keys): number {
  let found = 0;
  for (let index = 0; index < keys.length; index++) if (filter.contains(keys[index] as string)) found++;
  return found;
}

function timed(work: () => number | Uint8Array): [time: number, count: number] {
  const start = performance.now();
  const result = work();
  const time = ((performance.now() - start) * 1e6) / KEYS;
  return [time, typeof result === "number" ? result : result.reduce((sum, flag) => sum + flag, 0)];
}

function pass(filter: WritableFilter, present: Batch, absent: Batch, single: boolean): Pass {
  const lookUp = (keys: Batch) => timed(() => (single ? countEach(filter, keys as Keys) : filter.containsMany(keys)));
  const [add] = timed(() => (single ? addEach(filter, present as Keys) : filter.addMany(present)));
  const [hit, found] = lookUp(present);
  const [miss, falsePositives] = lookUp(absent);
  filter.dispose();
  return { add, hit, miss, found, falsePositives };
}

function startJava(shape: Shape, keys: Keys): { pass(): Promise<Pass>; stop(): void } {
  const source = fileURLToPath(new URL("GuavaBench.java", import.meta.url));
  const jar = process.env.GUAVA_JAR ?? "/usr/share/java/guava.jar";
  const java = spawn("java", ["-cp", jar, source, shape, `${keys.length}`], { stdio: ["pipe", "pipe", "inherit"] });
  const replies = createInterface(java.stdout)[Symbol.asyncIterator]();
  java.stdin.write(`${keys.join("\n")}\n`);
  return {
    async pass() {
      java.stdin.write("\n");
      return JSON.parse((await replies.next()).value);
    },
    stop: () => java.stdin.end(),
  };
}

/** The best times of each route, and of Guava. They take turns, so that a slow spell falls on all of them. */
export async function measure({ filter, shape, passes }: Job): Promise<Record<string, Times>> {
  const keys = keysOf(shape);
  const java = filter === "GuavaFilter" ? startJava(shape, keys) : undefined;
  const contenders: Record<string, () => Pass | Promise<Pass>> = java ? { Guava: java.pass } : {};
  for (const [route, prepare] of Object.entries(ROUTES[shape])) {
    const [present, absent] = [prepare(keys.slice(0, KEYS)), prepare(keys.slice(KEYS))];
    contenders[route] = () => pass(FILTERS[filter](shape), present, absent, route.startsWith("single"));
  }
  const best: Record<string, Times> = {};
  let falsePositives: number | undefined;
  for (let turn = 0; turn < passes; turn++) {
    for (const [name, run] of Object.entries(contenders)) {
      const result = await run();
      falsePositives ??= result.falsePositives;
      if (result.found !== KEYS || result.falsePositives !== falsePositives)
        throw new Error(`${name} gave other answers`);
      best[name] ??= result;
      for (const operation of OPERATIONS) best[name][operation] = Math.min(best[name][operation], result[operation]);
    }
  }
  java?.stop();
  return best;
}
