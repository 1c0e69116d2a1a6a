// Earlier versions of the clients, and the settings that change how they send commands or give replies.
import ioredis from "ioredis";
import ioredis5 from "ioredis5";
import { createClientPool, RESP_TYPES } from "redis";
import redis4 from "redis4";
import redis5 from "redis5";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { RedissonFilter } from "../../../src/interop/index.ts";
import { Connection } from "../../../src/redis/connection.ts";
import { openRedisson, SharedFilter } from "../../../src/redis/index.ts";
import { clientFor, count, PATIENT, range, uniqueName } from "../shared/helpers.ts";
import { Cluster, HOST, type Server, startRedis } from "../support/index.ts";

let server: Server;
let cluster: Cluster;
beforeAll(async () => {
  [server, cluster] = await Promise.all([startRedis(), Cluster.start({ replicas: false })]);
});
afterAll(() => Promise.all([server.stop(), cluster.stop()]));

const socketOf = ({ port }) => ({ host: HOST, port });
const alone = () => ({ socket: socketOf(server) });
const rootNodes = () => cluster.servers.map((node) => ({ socket: socketOf(node) }));

function io(client) {
  onTestFinished(() => client.disconnect());
  return client;
}

async function node(client) {
  await client.connect();
  onTestFinished(() => (client.destroy ? client.destroy() : client.disconnect()));
  return client;
}

const typeMapping = { [RESP_TYPES.NUMBER]: String, [RESP_TYPES.BLOB_STRING]: String, [RESP_TYPES.MAP]: Map };

describe.each([
  ["ioredis 5", () => io(new ioredis5({ ...socketOf(server), keyPrefix: "five:" }))],
  ["ioredis 5 on a cluster", () => io(new ioredis5.Cluster(cluster.servers.map(socketOf)))],
  ["ioredis that connects lazily", () => io(new ioredis({ ...socketOf(server), lazyConnect: true }))],
  ["ioredis with numbers as strings", () => clientFor(server, "ioredis", { stringNumbers: true })],
  ["ioredis with RESP3's types", () => clientFor(server, "ioredis", { replyMapping: "resp3" })],
  ["ioredis with a prefix for its nodes", () => clientFor(cluster, "ioredis", { redisOptions: { keyPrefix: "{p}:" } })],
  ["redis 4", () => node(redis4.createClient(alone()))],
  ["redis 4 on a cluster", () => node(redis4.createCluster({ rootNodes: rootNodes() }))],
  ["redis 5", () => node(redis5.createClient(alone()))],
  ["redis 5 on a cluster", () => node(redis5.createCluster({ rootNodes: rootNodes() }))],
  ["redis with its own type mapping", () => clientFor(server, "redis", { commandOptions: { typeMapping } })],
  ["a pool of redis", () => node(createClientPool({ ...alone(), keyPrefix: "pool:" }, { minimum: 4 }))],
])("%s", (_, connect) => {
  test("serves a SharedFilter", async () => {
    const [redis, name] = [await connect(), uniqueName()];
    const open = (options) => SharedFilter.open(redis, name, { ...PATIENT, ...options });
    const writer = await open({ capacity: 2000, errorRate: 1e-9, shards: 2 });
    const readers = [await open({}), await open({ replica: false })];
    expect(count(await writer.addMany(range(0, 12_000)))).toBe(12_000);
    for (const reader of readers) expect(count(await reader.containsMany(range(0, 13_000)))).toBe(12_000);
    await writer.rebuild(() => range(0, 100), { seed: 1 });
    for (const reader of readers) expect(count(await reader.containsMany(range(0, 200)))).toBe(100);
  });

  test("serves a live Redisson filter", async () => {
    const size = { capacity: 1000, errorRate: 1e-6, codec: "LongCodec" };
    const filter = await openRedisson(await connect(), uniqueName(), { ...size, ...PATIENT });
    await filter.push(new RedissonFilter(size));
    expect([...(await filter.addMany([1, 2, 1]))]).toEqual([1, 1, 0]);
    expect([...(await (await filter.pull()).containsMany([1, 2, 3]))]).toEqual([1, 1, 0]);
  });
});

test("a cluster's client that reads from replicas still sends our reads to a primary", async () => {
  // It calls this to choose among the nodes for a command that it takes for a read.
  const chosen = [];
  const scaleReads = (nodes, command) => chosen.push(command.name) && nodes[0];
  const redis = await clientFor(cluster, "ioredis", { scaleReads });
  await new Connection(redis, PATIENT.timeout).command("TYPE", "key");
  await redis.get("key");
  expect(chosen).toEqual(["get"]);
});
