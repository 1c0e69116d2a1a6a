// What no other cache does, beside the nearest thing that a library does.
import { CacheGuard } from "bloomery/guard";
import { BloomFilter } from "bloomfilter";
import { Redis } from "ioredis";
import { figure } from "../harness/table.ts";

async function bestTime(passes: number, work: () => unknown): Promise<number> {
  let best = Infinity;
  for (let pass = 0; pass < passes; pass++) {
    const start = performance.now();
    await work();
    best = Math.min(best, performance.now() - start);
  }
  return best;
}

const ID_KINDS = { integers: (number: number) => number, strings: (number: number) => `user-${number}` };

/** Milliseconds for `rebuild` in the process and through Redis, and to fill a `bloomfilter` of the same rate. */
export async function timeRebuilds(port: number, sizes: number[]): Promise<string[][]> {
  const client = new Redis(port, "127.0.0.1");
  const rows: string[][] = [];
  for (const [kind, idOf] of Object.entries(ID_KINDS)) {
    for (const size of sizes) {
      const ids = Array.from({ length: size }, (_, number) => idOf(number));
      const passes = size > 1e6 ? 2 : 10;
      const times: number[] = [];
      for (const redis of [undefined, client]) {
        const guard = new CacheGuard({ name: `${kind}${size}`, load: () => null, keys: () => ids, redis });
        times.push(await bestTime(passes, () => guard.rebuild()));
        await guard.close();
      }
      const fill = (): void => {
        const filter = BloomFilter.withTargetError(size, 0.001);
        for (const id of ids) filter.add(id as string);
      };
      rows.push([`${figure(size)} ${kind}`, ...[...times, await bestTime(passes, fill)].map(figure)]);
    }
  }
  client.disconnect();
  return rows;
}

/** Nanoseconds for a call of `stats`. */
export async function timeStats(): Promise<number> {
  const guard = new CacheGuard({ name: "stats", load: () => null, keys: () => [1] });
  await guard.ready();
  const calls = 100_000;
  let sum = 0;
  const time = await bestTime(5, () => {
    for (let call = 0; call < calls; call++) sum += guard.stats().rebuilds;
  });
  if (sum !== 5 * calls) throw new Error("stats did not count one build");
  await guard.close();
  return (1e6 * time) / calls;
}
