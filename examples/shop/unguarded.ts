// The cache that most services start with: look, load on a miss, store for a fixed time.
import { Hono } from "hono";
import type { Redis } from "ioredis";
import { parseId } from "./app.ts";
import type { Products } from "./database.ts";

interface Store {
  get(key: string): Promise<string | null | undefined>;
  set(key: string, value: string, unit: "PX", ttl: number): Promise<unknown>;
}

function memoryStore(): Store {
  const entries = new Map<string, { value: string; expires: number }>();
  return {
    async get(key) {
      const entry = entries.get(key);
      return entry && Date.now() < entry.expires ? entry.value : undefined;
    },
    set: async (key, value, _, ttl) => entries.set(key, { value, expires: Date.now() + ttl }),
  };
}

export function createUnguardedApp(db: Products, redis: Redis | undefined, name: string, ttl: number): Hono {
  const store: Store = redis ?? memoryStore();
  return new Hono().get("/products/:id", async (c) => {
    const id = parseId(c.req.param("id"));
    const cached = await store.get(`${name}:${id}`);
    if (cached) return c.json(JSON.parse(cached));
    const product = await db.find(id);
    if (!product) return c.notFound();
    await store.set(`${name}:${id}`, JSON.stringify(product), "PX", ttl);
    return c.json(product);
  });
}
