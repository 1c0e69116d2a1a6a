// One of our calls beside the plain commands that do the same job through the same client.
import type { Connected } from "../../test/system/support/index.ts";
import { makeKeys } from "../harness/keys.ts";

export type Redis = Connected["redis"];
export type Id = string | number | bigint;
type Work = () => Promise<unknown>;

/** Each side prepares, untimed, the work that is then timed. */
export type Contest = [title: string, ours: () => Promise<Work>, peerName: string, peer: () => Promise<Work>];

export const ready = (work: Work) => async (): Promise<Work> => work;

export function send(redis: Redis, name: string, ...args: (string | Buffer)[]): Promise<unknown> {
  return redis.callBuffer ? redis.callBuffer(name, args) : redis.sendCommand([name, ...args]);
}

/** Sends the keys a thousand to a command, sixteen commands at a time. */
export async function inChunks(keys: ArrayLike<Id>, command: (chunk: string[]) => Promise<unknown>): Promise<void> {
  let next = 0;
  const loop = async (): Promise<void> => {
    while (next < keys.length) {
      const chunk: string[] = [];
      for (const end = Math.min(next + 1000, keys.length); next < end; next++) chunk.push(`${keys[next]}`);
      await command(chunk);
    }
  };
  await Promise.all(Array.from({ length: Math.min(16, Math.ceil(keys.length / 1000)) }, loop));
}

/** Calls `call` for each item, from this many loops that each await one call at a time. */
export async function inFlight<Item>(loops: number, items: Item[], call: (item: Item) => Promise<unknown>) {
  let next = 0;
  const loop = async (): Promise<void> => {
    while (next < items.length) await call(items[next++] as Item);
  };
  await Promise.all(Array.from({ length: loops }, loop));
}

export const uuids = (count: number, from = 0): string[] => makeKeys("uuid", from, count) as string[];

export function batches(full: boolean): Record<string, () => Id[] | Uint32Array> {
  if (full) return { "10 million integers": () => new Uint32Array(1e7).map((_, index) => index) };
  return {
    "10 UUIDs": () => uuids(10),
    "10,000 UUIDs": () => uuids(10_000),
    "200,000 UUIDs": () => uuids(200_000),
    "10,000 CJK keys": () => uuids(10_000).map((_, index) => `布隆过滤器用户${index}`),
    "10,000 keys of 1 KB": () => uuids(10_000).map((key) => key.repeat(28)),
    "10,000 bigints": () => uuids(10_000).map((_, index) => 2n ** 62n + BigInt(index)),
  };
}

/** The best milliseconds of each side. They take turns until `budget` milliseconds have gone. */
export async function race([, ours, , peer]: Contest, budget: number): Promise<number[]> {
  const best = [Infinity, Infinity];
  const end = performance.now() + budget;
  do {
    for (const [index, prepare] of [ours, peer].entries()) {
      const work = await prepare();
      const start = performance.now();
      await work();
      best[index] = Math.min(best[index] as number, performance.now() - start);
    }
  } while (performance.now() < end);
  return best;
}
