// npm run shop
import { serve } from "@hono/node-server";
import { createApp } from "./app.ts";
import { guardProducts } from "./guard.ts";
import { openServices } from "./services.ts";

const { db, redis, description } = await openServices();
const products = guardProducts(db, {
  redis,
  onEvent: ({ level, ...event }) => level !== "debug" && console[level](event),
});
const app = createApp(db, products);
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`The shop runs on ${description}. Try http://127.0.0.1:${port}/products/1 and /stats`);
});
