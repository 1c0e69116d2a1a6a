// Kvrocks is a live server for BF.* commands. Its bits are its own, and it has no dumps.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FilterFullError, IncompatibleFilterError, lines } from "../../../src/index.ts";
import { RedisBloomFilter } from "../../../src/interop/index.ts";
import { FilterUnavailableError, openRedisBloom } from "../../../src/redis/index.ts";
import { positions, utf8 } from "../../interop/vectors.ts";
import { CLIENTS, connect, HOST, Relay, type Server, startKvrocks, startRedis, until } from "../support/index.ts";

const timeout = 30_000;
const integers = (from, count) => new Uint32Array(count).map((_, index) => from + index);

let server: Server;
beforeAll(async () => {
  server = await startKvrocks();
});
afterAll(() => server.stop());

describe.each(CLIENTS)("%s", (client) => {
  async function fresh(target = server, options = {}) {
    await server.call("FLUSHALL");
    const { redis, close } = await connect(client, target, options);
    onTestFinished(close);
    return (key, more = {}) => openRedisBloom(redis, key, { timeout, ...more });
  }

  test("reserves, adds, looks up and counts", async () => {
    const filter = await (await fresh())("f", { capacity: 50, errorRate: 1e-7, expansion: 3 });
    expect(await filter.reserve({ capacity: 9 })).toBe(false);
    expect([await filter.add("a"), await filter.add("a")]).toEqual([true, false]);
    expect([await filter.contains("a"), await filter.contains("b")]).toEqual([true, false]);
    expect([...(await filter.addMany(["b", "a", "b", "c"]))]).toEqual([1, 0, 0, 1]);
    expect([...(await filter.containsMany(["c", "d", "a"]))]).toEqual([1, 0, 1]);
    await filter.addMany(integers(0, 100));
    expect(await filter.count()).toBe(await server.call("BF.CARD", "f"));
    expect(await filter.info()).toMatchObject({ kind: "redisbloom", capacity: 200, stages: 2, expansion: 3 });
  });

  test("sends each key as its text, and bytes as they are", async () => {
    const filter = await (await fresh(server, { keyPrefix: "app:" }))("f", { capacity: 1000, errorRate: 1e-6 });
    const binary = Uint8Array.of(0, 0xff, 0x80);
    await filter.addMany([-0, 2n ** 70n, binary, "", "ITEMS", "a\ud800"]);
    await filter.addMany(lines(utf8("\ufeff布隆\r\n\n42")));
    const sent = ["0", `${2n ** 70n}`, Buffer.from(binary), "", "ITEMS", "a\ufffd", "布隆", "42"];
    expect(await server.call("BF.MEXISTS", "app:f", ...sent)).toEqual(sent.map(() => 1));
    expect([...(await filter.containsMany(new Set([42, Uint8Array.of(0, 0xfe, 0x80)])))]).toEqual([1, 0]);
    await expect(filter.addMany(["new", 0.5])).rejects.toThrow(/keys\[1\] must be a safe integer/);
    await expect(filter.addMany("new")).rejects.toThrow(/not a single key/);
    expect(await filter.contains("new")).toBe(false);
  });

  test("passes insert's options", async () => {
    const filter = await (await fresh())("f");
    await expect(filter.insert(["a"], { create: false })).rejects.toThrow(FilterUnavailableError);
    await expect(filter.insert(["a"], { capacty: 5 })).rejects.toThrow(/Unknown option "capacty"/);
    expect([...(await filter.insert(["a", "a"], { capacity: 7, errorRate: 0.001, expansion: 4 }))]).toEqual([1, 0]);
    expect(await filter.info()).toMatchObject({ capacity: 7, count: 1, expansion: 4 });
  });

  test("says when a filter that does not scale is full", async () => {
    const filter = await (await fresh())("f", { capacity: 2, errorRate: 1e-6, grow: false });
    const error = await filter.addMany(["a", "b", "a", "c", "a"]).catch((failure) => failure);
    expect(error).toBeInstanceOf(FilterFullError);
    expect([...error.results]).toEqual([1, 1, 0]);
    expect((await filter.info()).expansion).toBeNull();
    const singles = await Promise.allSettled(["a", "d"].map((key) => filter.add(key)));
    expect(singles).toMatchObject([{ value: false }, { reason: { name: "FilterFullError" } }]);
  });

  test("creates a filter at the first add, but never in the place of a lost one", async () => {
    const open = await fresh();
    const filter = await open("f");
    await expect(filter.contains("a")).rejects.toThrow(/no filter at "f"/);
    await expect((await open("f", { create: false })).add("a")).rejects.toThrow(FilterUnavailableError);
    expect(await filter.add("a")).toBe(true);
    const second = await open("f");
    await server.call("DEL", "f");
    for (const handle of [filter, second]) {
      const adds = [() => handle.add("b"), () => handle.insert(["b"], { capacity: 5 })];
      for (const call of [...adds, () => handle.containsMany(["a"]), () => handle.count()]) {
        await expect(call()).rejects.toThrow(FilterUnavailableError);
      }
    }
    expect([...(await filter.insert(["b"], { create: true }))]).toEqual([1]);
    expect(await filter.contains("a")).toBe(false);
  });

  test("refuses a key of another type", async () => {
    const open = await fresh();
    await server.call("SET", "f", "text");
    const filter = await open("f");
    for (const call of [() => filter.contains("a"), () => filter.add("a"), () => open("f", { capacity: 5 })]) {
      await expect(call()).rejects.toThrow(IncompatibleFilterError);
    }
  });

  test("says that this server has no dumps, and keeps the filter", async () => {
    const filter = await (await fresh())("f", { capacity: 10 });
    await filter.add("a");
    await expect(filter.pull()).rejects.toThrow(/has no BF\.SCANDUMP/);
    await expect(filter.push(new RedisBloomFilter())).rejects.toThrow(/has no BF\.LOADCHUNK/);
    expect(await filter.contains("a")).toBe(true);
  });

  test("points to SharedFilter on a server without the module", async () => {
    const plain = await startRedis();
    onTestFinished(() => plain.stop());
    const open = await fresh(plain);
    await expect(open("f")).rejects.toThrow(/lacks the RedisBloom module.*SharedFilter/);
    await expect(open("f", { capacity: 10 })).rejects.toThrow(/SharedFilter/);
  });

  test("sends a large batch without waiting for each reply, and answers in order", async () => {
    const relay = await Relay.start(server);
    const filter = await (await fresh(relay))("f", { capacity: 100_000, errorRate: 1e-9 });
    onTestFinished(() => relay.stop());
    relay.hold("replies");
    const added = filter.addMany(integers(0, 30_000).map((key) => 2 * key));
    await until("calls that did not wait for a reply", async () => (await server.call("BF.CARD", "f")) > 15_000);
    relay.release("replies");
    expect(await added).toHaveLength(30_000);
    const found = positions(await filter.containsMany(integers(0, 60_000)), 1);
    expect(found.filter((key) => key % 2 === 0)).toHaveLength(30_000);
    expect(found.length).toBeLessThan(30_050);
  });
});

describe("on a cluster", () => {
  let servers: Server[];
  beforeAll(async () => {
    servers = await Promise.all([0, 1].map(() => startKvrocks(["cluster-enabled yes"])));
    const idOf = (index) => `${index}`.repeat(40);
    const nodes = servers.map(
      ({ port }, at) => `${idOf(at)} ${HOST} ${port} master - ${8192 * at}-${8192 * at + 8191}`,
    );
    for (const [index, node] of servers.entries()) {
      await node.call("CLUSTERX", "SETNODEID", idOf(index));
      await node.call("CLUSTERX", "SETNODES", nodes.join("\n"), 1);
    }
  });
  afterAll(() => Promise.all(servers.map((node) => node.stop())));

  test.each(CLIENTS)("%s reaches each filter's node", async (client) => {
    const { redis, close } = await connect(client, { kind: "cluster", servers }, { keyPrefix: `${client}:` });
    onTestFinished(close);
    // These two tags are in different halves of the slots.
    for (const key of ["{a}", "{b}", "plain"]) {
      await expect((await openRedisBloom(redis, key, { timeout })).contains(1)).rejects.toThrow(FilterUnavailableError);
      const filter = await openRedisBloom(redis, key, { capacity: 5000, errorRate: 1e-6, timeout });
      expect(await filter.addMany(integers(0, 3000))).not.toContain(0);
      expect(await Promise.all([2999, 3000].map((id) => filter.contains(id)))).toEqual([true, false]);
      expect(await filter.count()).toBe(3000);
    }
    for (const node of servers) expect(await node.call("KEYS", `${client}:*`)).not.toEqual([]);
  });
});
