// Each cache behind one interface, with the tiers and settings that its documentation recommends.
import KeyvRedis from "@keyv/redis";
import { createCache as createDedupeCache } from "async-cache-dedupe";
import { BentoCache, bentostore } from "bentocache";
import { memoryDriver } from "bentocache/drivers/memory";
import { redisBusDriver, redisDriver } from "bentocache/drivers/redis";
import { CacheGuard } from "bloomery/guard";
import { createCache } from "cache-manager";
import { Redis } from "ioredis";
import { Keyv } from "keyv";
import type { Database, Row } from "./database.ts";

export interface Setup {
  /** Of a Redis on loopback. Without it there is only the local tier. */
  port?: number;
  /** Default true. */
  local?: boolean;
  ttl: number;
}

export interface Cache {
  get(id: number): Promise<Row | null | undefined>;
  update(id: number, write: () => void): Promise<unknown>;
}

const HOST = "127.0.0.1";
const LOCAL_ROWS = 10_000;

async function connect(port: number): Promise<Redis> {
  const client = new Redis(port, HOST).on("error", () => {});
  await client.ping();
  return client;
}

async function bloomery(db: Database, { port, local = true, ttl }: Setup): Promise<Cache> {
  const guard = new CacheGuard({
    name: "rows",
    load: (id: number) => db.find(id),
    keys: () => db.ids(),
    redis: port ? await connect(port) : undefined,
    maxRows: local ? LOCAL_ROWS : 0,
    ttl,
  });
  await guard.ready();
  return { get: (id) => guard.get(id), update: (id, write) => guard.update(id, write) };
}

async function bentocache(db: Database, { port, local = true, ttl }: Setup): Promise<Cache> {
  let store = bentostore();
  if (local) store = store.useL1Layer(memoryDriver({ maxItems: LOCAL_ROWS, serialize: false }));
  if (port) store = store.useL2Layer(redisDriver({ connection: await connect(port) }));
  if (port && local) store = store.useBus(redisBusDriver({ connection: { host: HOST, port } }));
  const bento = new BentoCache({ default: "rows", stores: { rows: store }, ttl });
  return {
    get: (id) => bento.getOrSet({ key: `${id}`, factory: () => db.find(id) }),
    update(id, write) {
      write();
      return bento.delete({ key: `${id}` });
    },
  };
}

async function cacheManager(db: Database, { port, local = true, ttl }: Setup): Promise<Cache> {
  const stores: Keyv[] = [];
  if (local) stores.push(Object.assign(new Keyv(), { serialize: undefined, deserialize: undefined }));
  if (port) {
    const store = new KeyvRedis(`redis://${HOST}:${port}`);
    await store.getClient();
    stores.push(new Keyv({ store }).on("error", () => {}));
  }
  const cache = createCache({ stores, ttl });
  return {
    get: (id) => cache.wrap(`${id}`, () => db.find(id)),
    update(id, write) {
      write();
      return cache.del(`${id}`);
    },
  };
}

/** It has one tier: Redis if there is one. */
async function asyncCacheDedupe(db: Database, { port, ttl }: Setup): Promise<Cache> {
  const storage = port
    ? { type: "redis" as const, options: { client: await connect(port) } }
    : { type: "memory" as const, options: { size: LOCAL_ROWS } };
  const cache = createDedupeCache({ ttl: ttl / 1000, storage }).define("row", (id: number) => db.find(id));
  return {
    get: (id) => cache.row(id),
    update(id, write) {
      write();
      return cache.clear("row", id);
    },
  };
}

export const LIBRARIES = {
  bloomery,
  bentocache,
  "cache-manager": cacheManager,
  "async-cache-dedupe": asyncCacheDedupe,
};

export type LibraryName = keyof typeof LIBRARIES;
