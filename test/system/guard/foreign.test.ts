import { expect, onTestFinished, test } from "vitest";
import { RedissonFilter } from "../../../src/interop/index.ts";
import { openRedisBloom, openRedisson } from "../../../src/redis/index.ts";
import { eventually, Table } from "../../guard/support.ts";
import { range } from "../../support/keys.ts";
import { connect, Server, startRedis } from "../support/index.ts";
import { forTest, guardOn, twoGuards } from "./support/guards.ts";

/** The filter holds the ids below 100. It must turn another away, and take that id's insert. */
async function expectGuardedBy(filter, server) {
  const table = new Table();
  const [a, b] = await twoGuards(server, table, { keys: undefined, filter });
  expect((await b.getMany([7, 500])).map((row) => row?.id)).toEqual([7, undefined]);
  expect(table.loads).toEqual([7]);
  await a.insert(() => table.write(500));
  expect([await b.get(500), await filter.contains(500)]).toEqual([{ id: 500, version: 1 }, true]);
  return { table, guard: b };
}

test("a Redisson filter guards the table, takes inserts, and means maybe once it is lost", async () => {
  const server = forTest(await startRedis());
  const { redis, close } = await connect("redis", server);
  onTestFinished(close);
  const settings = { capacity: 1000, errorRate: 1e-6, codec: "LongCodec" };
  const local = new RedissonFilter(settings);
  local.addMany(range(100));
  const filter = await openRedisson(redis, "ids", settings);
  await filter.push(local);

  const { guard: b } = await expectGuardedBy(filter, server);
  await server.call("DEL", "ids");
  expect(await b.get(8)).toEqual({ id: 8, version: 1 });
});

test("a BF.* filter on Kvrocks guards the table, takes inserts, and means maybe when it is lost or down", async () => {
  const server = forTest(await startRedis());
  const kvrocks = forTest(await Server.start({ binary: "kvrocks", args: (file) => ["-c", file] }));
  const { redis, close } = await connect("ioredis", kvrocks);
  onTestFinished(close);
  await kvrocks.call("BF.RESERVE", "ids", "0.000001", 1000);
  await kvrocks.call("BF.MADD", "ids", ...range(100));
  const filter = await openRedisBloom(redis, "ids", { timeout: 5000 });

  const { table, guard: b } = await expectGuardedBy(filter, server);
  await kvrocks.call("DEL", "ids");
  expect(await b.get(8)).toEqual({ id: 8, version: 1 });
  const newcomer = await guardOn(server, table, { keys: undefined, filter: await openRedisBloom(redis, "ids") });
  await expect(newcomer.insert(() => table.write(501))).rejects.toMatchObject({ name: "InvalidationError" });
  expect([await kvrocks.call("EXISTS", "ids"), await newcomer.get(9)]).toEqual([0, { id: 9, version: 1 }]);
  await kvrocks.kill();
  await close();
  for (const id of range(10, (index) => 10 + index)) expect(await b.get(id)).toEqual({ id, version: 1 });
  await eventually(() => expect(b.events("breaker")).toMatchObject([{ target: "filter", open: true }]));
});
