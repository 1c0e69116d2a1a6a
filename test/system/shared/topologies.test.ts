import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CLIENTS, Cluster, SentinelGroup, until } from "../support/index.ts";
import { BINARIES, count, expectAll, keyOf, openOn, ownServer, range, uniqueName } from "./helpers.ts";

const OPTIONS = { capacity: 3000, errorRate: 1e-6, timeout: 3000 };
const KEYS = range(0, 5000);

/** A filter for each client, with KEYS in it. */
function fillEach(target, options = {}) {
  return Promise.all(
    CLIENTS.map(async (client) => {
      const name = options.name ?? uniqueName();
      const filter = await until("a handle", () => openOn(target, name, { client, ...OPTIONS, ...options.open }));
      await until("the keys to be added", () => filter.addMany(KEYS));
      return filter;
    }),
  );
}

/** Whatever else happens on the way, no key is called absent. */
async function untilReason(filter, reason) {
  let absent = 0;
  await until(`the filter to report "${reason}"`, () =>
    filter.containsMany([...KEYS, "never added"]).then(
      (flags) => {
        absent += KEYS.length - count(flags.subarray(0, KEYS.length));
      },
      (error) => error.reason === reason,
    ),
  );
  expect(absent).toBe(0);
}

async function expectMended(filter) {
  await until("a rebuild", () => filter.rebuild(() => KEYS, { lease: 2000 }).then(() => true));
  expect(count(await until("an answer", () => filter.containsMany(KEYS)))).toBe(KEYS.length);
}

async function expectAutoResumed(filter) {
  await until("an add", () => filter.add("after").then(() => true));
  expect(await until("an answer", () => filter.containsMany(["after", "never added"]))).toEqual(Uint8Array.of(1, 0));
}

test.each(BINARIES)("a Sentinel failover that loses writes is noticed with every client (%s)", async (binary) => {
  const group = await SentinelGroup.start({ binary });
  try {
    const [primary, replica] = [await group.primary(), await group.replica()];
    const strict = await fillEach(group);
    const lenient = await fillEach(group, { open: { autoResume: true } });
    await until("replication", async () => (await replica.call("DBSIZE")) === (await primary.call("DBSIZE")));
    // The replica is told to use a password that the primary refuses, so it misses what follows.
    await replica.call("CONFIG", "SET", "masterauth", "wrong");
    await replica.call("CLIENT", "KILL", "TYPE", "master");
    for (const filter of strict) await until("an add", () => filter.add("lost").then(() => true));
    await group.failOver();
    for (const filter of strict) {
      await untilReason(filter, "failover");
      await until("a resume", () => filter.resume().then(() => true));
      expect(await until("an answer", () => filter.containsMany(["lost"]))).toEqual(Uint8Array.of(0));
      await expectMended(filter);
    }
    for (const filter of lenient) await expectAutoResumed(filter);
  } finally {
    await group.stop();
  }
});

describe.each(BINARIES)("a cluster of %s", (binary) => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await Cluster.start({ binary });
  });
  afterAll(() => cluster.stop());

  test.each(CLIENTS)("spreads shards over its nodes, whatever the name, and reloads scripts (%s)", async (client) => {
    const primaries = await cluster.primaries();
    for (const name of ["plain", "{tagged}:x", "{}", "}{"].map((text) => `${text}${client}`)) {
      const writer = await openOn(cluster, name, { client, capacity: 3000, errorRate: 1e-9, shards: 3 });
      const reader = await openOn(cluster, name, { client, replica: false });
      for (const server of primaries) expect(await server.call("KEYS", "*meta")).toHaveLength(1);
      expect(count(await writer.addMany(range(0, 1000)))).toBe(1000);
      for (const server of primaries) await server.call("SCRIPT", "FLUSH");
      await writer.rebuild(() => range(500, 2000), { seed: 1 });
      expect([...(await reader.containsMany(range(0, 2000)))]).toEqual(range(0, 2000).map((key) => +(key >= 500)));
      await writer.drop();
    }
  });

  test("a slot that moves is noticed, and resume keeps every key", async () => {
    const name = uniqueName();
    const filters = await fillEach(cluster, { name });
    filters.push(await until("a handle", () => openOn(cluster, name, { ...OPTIONS, autoResume: true })));
    await cluster.moveSlot(keyOf(name, "meta"), async () => {
      const answers = await Promise.all(filters.map((filter) => filter.contains(1).catch(() => true)));
      expect(answers).toEqual([true, true, true, true]);
      for (const filter of filters) await filter.add(randomUUID()).catch(() => {});
    });
    await untilReason(filters[0], "failover");
    await until("a resume", () => filters[0].resume().then(() => true));
    for (const filter of filters) {
      expect(count(await until("an answer", () => filter.containsMany([...KEYS, "never added"])))).toBe(KEYS.length);
    }
  });

  test("a failover stops the shard on that node until it is mended", async () => {
    const strict = await fillEach(cluster, { open: { shards: 3 } });
    const lenient = await fillEach(cluster, { open: { shards: 3, autoResume: true } });
    await cluster.failOver("a key");
    for (const filter of strict) {
      await untilReason(filter, "failover");
      await expectMended(filter);
    }
    for (const filter of lenient) await expectAutoResumed(filter);
  });
});

test("800 million keys get shards unasked, and no string near Redis's limit", async () => {
  const server = await ownServer();
  const filter = await openOn(server, "large", { capacity: 800e6, errorRate: 0.01, replica: false });
  const { shards, bytes } = await filter.info();
  expect(shards).toBe(8);
  expect(bytes).toBeGreaterThan(959e6);
  expect(Number(await server.info("used_memory"))).toBeLessThan(1.05 * bytes);
  await filter.addMany(KEYS);
  await expectAll(filter, KEYS);
  await expectAll(await openOn(server, "large"), KEYS);
});
