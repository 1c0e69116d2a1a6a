import { Redis } from "ioredis";
import { Products } from "./database.ts";

export interface Services {
  db: Products;
  redis: Redis | undefined;
  description: string;
  close(): Promise<void>;
}

/** Connects to DATABASE_URL and REDIS_URL. Neither is needed. */
export async function openServices(): Promise<Services> {
  const { DATABASE_URL, REDIS_URL } = process.env;
  const db = await Products.open(DATABASE_URL);
  // The guard reports an outage once, where the client would on every attempt to reconnect.
  const redis = REDIS_URL ? new Redis(REDIS_URL).on("error", () => {}) : undefined;
  return {
    db,
    redis,
    description: `${DATABASE_URL ? "PostgreSQL" : "embedded PGlite"} and ${redis ? "Redis" : "no Redis"}`,
    close() {
      redis?.disconnect();
      return db.close();
    },
  };
}
