// npm run shop:disasters
// Throws the three disasters at the shop's API, behind a plain cache and behind the guard.
import { setTimeout as sleep } from "node:timers/promises";
import type { Hono } from "hono";
import { createApp } from "./app.ts";
import { guardProducts } from "./guard.ts";
import { openServices } from "./services.ts";
import { createUnguardedApp } from "./unguarded.ts";

const TTL = 2000;
/** The load comes from this same process and stalls it, so the deadlines are long. */
const TIMES = { ttl: TTL, staleWhileRevalidate: 30_000, timeout: 30_000, redisTimeout: 10_000 };

interface Disaster {
  name: string;
  /** Read first, and then left to expire. */
  cached: number[];
  /** Requested all at once. */
  burst: number[];
}

const ids = (count: number, first: number): number[] => Array.from({ length: count }, (_, index) => first + index);

const DISASTERS: Disaster[] = [
  { name: "Penetration: 3,000 ids that do not exist", cached: [], burst: ids(3000, 1e9) },
  { name: "Breakdown: 1,000 reads of one expired row", cached: [1], burst: Array(1000).fill(1) },
  { name: "Avalanche: 1,000 rows expire together", cached: ids(1000, 1), burst: ids(1000, 1) },
];

const { db, redis, description, close } = await openServices();

/** Requests go straight to the app, so that the times are not those of an HTTP client. */
async function request(app: Hono, burst: number[]): Promise<{ times: number[]; errors: number }> {
  const start = performance.now();
  let errors = 0;
  const times = await Promise.all(
    burst.map(async (id) => {
      if ((await app.request(`/products/${id}`)).status >= 500) errors++;
      return performance.now() - start;
    }),
  );
  return { times: times.sort((a, b) => a - b), errors };
}

/** `finish` waits for work in the background, whose queries count too. */
async function measure(app: Hono, { cached, burst }: Disaster, finish?: () => Promise<void>): Promise<number[]> {
  await request(app, cached);
  if (cached.length > 0) await sleep(TTL + 50);
  Object.assign(db.usage, { queries: 0, peak: 0 });
  const { times, errors } = await request(app, burst);
  await finish?.();
  const percentile = (share: number): number => Math.round(times[Math.floor(share * times.length)] as number);
  return [db.usage.queries, db.usage.peak, percentile(0.5), percentile(0.99), errors];
}

const MEASURES = ["database queries", "most at once", "median ms", "99th percentile ms", "errors"];
const line = (label: string, ...cells: unknown[]): string =>
  label.padEnd(44) + cells.map((cell) => `${cell}`.padStart(11)).join("");

console.log(`The shop on ${description}`);
for (const disaster of DISASTERS) {
  const name = `shop-disaster-${crypto.randomUUID()}`;
  const unguarded = await measure(createUnguardedApp(db, redis, name, TTL), disaster);
  const products = guardProducts(db, { name, redis, ...TIMES });
  await products.ready();
  const guarded = await measure(createApp(db, products), disaster, () => products.close());
  for await (const keys of redis?.scanStream({ match: `*${name}*`, count: 1000 }) ?? []) {
    if (keys.length > 0) await redis?.del(keys);
  }
  console.log(`\n${line(disaster.name, "unguarded", "guarded")}`);
  for (const [index, label] of MEASURES.entries()) console.log(line(`  ${label}`, unguarded[index], guarded[index]));
}
await close();
