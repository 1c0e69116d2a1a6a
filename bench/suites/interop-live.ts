import { openRedisBloom, openRedisson } from "bloomery/redis";
import { connect, Relay, startKvrocks, startRedis } from "../../test/system/support/index.ts";
import { makeKeys } from "../harness/keys.ts";
import type { Suite } from "../harness/suite.ts";
import { figure, printTable } from "../harness/table.ts";

const KEYS = 200_000;
const SINGLE_CALLS = 5000;
const DELAY = 20;
const size = { capacity: 2 * KEYS, errorRate: 0.01, timeout: 30_000 };

const SYSTEMS = [
  {
    name: "openRedisson on Redis",
    start: () => startRedis(),
    open: (redis: never, key: string) => openRedisson(redis, key, { ...size, codec: "StringCodec" }),
  },
  {
    name: "openRedisBloom on Kvrocks",
    start: () => startKvrocks(),
    open: (redis: never, key: string) => openRedisBloom(redis, key, size),
  },
];

async function perSecond(count: number, work: () => Promise<unknown>): Promise<string> {
  const start = performance.now();
  await work();
  return figure((1000 * count) / (performance.now() - start));
}

export const suite: Suite = {
  title: "Live filters of other systems",
  byDefault: false,
  async run({ wanted }) {
    const [present, absent] = [makeKeys("uuid", 0, KEYS), makeKeys("uuid", KEYS, KEYS)];
    const rows = [];
    for (const { name, start, open } of SYSTEMS.filter(({ name }) => wanted(name))) {
      const server = await start();
      const relay = await Relay.start(server, DELAY);
      for (const target of [server, relay]) {
        const { redis, close } = await connect("ioredis", target);
        const filter = await open(redis as never, `filter:${target.port}`);
        const singles = present.slice(0, target === server ? SINGLE_CALLS : 20);
        rows.push([
          target === server ? name : `The same, ${DELAY} ms away`,
          await perSecond(KEYS, () => filter.addMany(present)),
          await perSecond(KEYS, () => filter.containsMany(present)),
          await perSecond(KEYS, () => filter.containsMany(absent)),
          await perSecond(singles.length, async () => {
            for (const key of singles) await filter.contains(key);
          }),
        ]);
        await close();
      }
      await relay.stop();
      await server.stop();
    }
    const header = ["", "addMany", "containsMany, hits", "containsMany, misses", "contains, one at a time"];
    printTable(`Keys per second, for ${figure(KEYS)} UUIDs through ioredis`, [header, ...rows]);
  },
};
