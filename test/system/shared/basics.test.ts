import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BloomFilter, FilterFullError, IncompatibleFilterError, importFilter, lines } from "../../../src/index.ts";
import { SharedFilter } from "../../../src/redis/index.ts";
import { CLIENTS, type Server, startRedis } from "../support/index.ts";
import {
  BINARIES,
  clientFor,
  count,
  expectAll,
  expectUnavailable,
  keyOf,
  openOn,
  PATIENT,
  range,
  uniqueName,
} from "./helpers.ts";

describe.each(BINARIES)("on %s", (binary) => {
  let server: Server;
  beforeAll(async () => {
    server = await startRedis({ binary });
  });
  afterAll(() => server.stop());

  describe.each(CLIENTS)("with %s", (client) => {
    test.each([true, false])("adds, finds and rebuilds (replica: %s)", async (replica) => {
      const name = uniqueName();
      const writer = await openOn(server, name, { client, replica, capacity: 1000, errorRate: 1e-6 });
      const reader = await openOn(server, name, { client, replica });
      expect(await reader.contains("ada")).toBe(false);
      expect(await writer.add("ada")).toBe(true);
      expect(await reader.contains("ada")).toBe(true);
      expect(await reader.add("ada")).toBe(false);
      expect([...(await writer.addMany([1, "ada", 2, 1]))]).toEqual([1, 0, 1, 0]);
      expect([...(await reader.containsMany([2, 3, "1"]))]).toEqual([1, 0, 1]);

      await writer.rebuild(() => ["grace"], { seed: 7 });
      expect([...(await reader.containsMany(["ada", "grace"]))]).toEqual([0, 1]);
      expect(await reader.info()).toMatchObject({ kind: "shared", count: 1, capacity: 1000, seed: 7, shards: 1 });
    });

    test("keeps every key under the client's prefix", async () => {
      const name = uniqueName();
      const redis = await clientFor(server, client, { keyPrefix: `${client}:` });
      const filter = await SharedFilter.open(redis, name, PATIENT);
      await filter.add(1);
      const expected = ["bits:0:0", "log", "meta"].map((suffix) => `${client}:${keyOf(name, suffix)}`);
      expect((await server.call("KEYS", `*{${name}}*`)).sort()).toEqual(expected);
      await filter.drop();
      expect(await server.call("KEYS", `*{${name}}*`)).toEqual([]);
    });
  });

  test.each([
    { capacity: 50_000, errorRate: 0.01, replica: true },
    { capacity: 100, errorRate: 0.01, replica: true },
    { capacity: 100, errorRate: 1e-6, replica: false, seed: 5 },
    { capacity: 1000, errorRate: 0.001, replica: true, grow: false },
    { capacity: 8_000_000, errorRate: 0.01, replica: true },
  ])("gives a BloomFilter's answers and bytes: %j", async ({ replica, ...options }) => {
    const name = uniqueName();
    const filter = await openOn(server, name, { replica, ...options });
    const reader = await openOn(server, name, { replica });
    const local = new BloomFilter(options);
    const keys = range(0, 24_000).map((index) => `key ${(index * 7919) % 20_000}`);
    for (const part of [keys.slice(0, 500), keys.slice(500)]) {
      expect(Buffer.from(await filter.addMany(part)).equals(local.addMany(part))).toBe(true);
      await reader.contains("traffic");
    }
    const probes = [...keys, ...range(0, 10_000)];
    expect(Buffer.from(await reader.containsMany(probes)).equals(local.containsMany(probes))).toBe(true);
    expect(Buffer.from(await reader.export()).equals(local.export())).toBe(true);
    const [ours, theirs] = [await reader.info(), local.info()];
    expect(ours).toMatchObject({ bytes: theirs.bytes, capacity: theirs.capacity, stages: theirs.stages });
    expect(ours.count / theirs.count).toBeCloseTo(1, 1);
    expect(Math.abs(ours.currentErrorRate - theirs.currentErrorRate)).toBeLessThan(options.errorRate / 2);
  });

  test("keeps its rate far past its capacity", async () => {
    const filter = await openOn(server, uniqueName(), { capacity: 500, errorRate: 0.01, shards: 2 });
    await filter.addMany(range(0, 60_000));
    await expectAll(filter, range(0, 60_000));
    expect(count(await filter.containsMany(range(1e6, 1.1e6)))).toBeLessThan(1000);
  });

  test("of handles that race to add the same keys, one is told that each is new", async () => {
    const name = uniqueName();
    const options = (index) => ({ capacity: 200, errorRate: 1e-9, replica: index % 2 === 0 });
    const filters = await Promise.all(range(0, 4).map((index) => openOn(server, name, options(index))));
    const keys = range(0, 3000);
    const answers = await Promise.all(filters.map((filter) => Promise.all(keys.map((key) => filter.add(key)))));
    expect(keys.filter((key) => count(answers.map((flags) => flags[key])) !== 1)).toEqual([]);
  });

  test("takes every form of key and batch, and is not misled by a caller that reuses them", async () => {
    const name = uniqueName();
    const filter = await openOn(server, name, { errorRate: 1e-9, shards: 3 });
    const buffer = Buffer.alloc(2);
    function* reusing() {
      for (const text of ["aa", "bb"]) yield buffer.fill(text);
      for (const text of ["c\n", "d\n"]) yield lines(buffer.fill(text));
    }
    const [array, packed, long] = [["x", 2n ** 64n], new Int32Array([-1]), "é".repeat(200_000)];
    const batches = [reusing(), array, packed, new Set([long]), lines(Buffer.from("e\r\nf")), []];
    const adding = Promise.all(batches.map((batch) => filter.addMany(batch)));
    array.fill("changed");
    packed.fill(0);
    expect((await adding).map(count)).toEqual([4, 2, 1, 1, 2, 0]);
    for (const key of ["aa", "bb", "c", "d", "x", `${2n ** 64n}`, "-1", long, Buffer.from("e"), "f"]) {
      expect(await filter.contains(key)).toBe(true);
    }
    expect(count(await filter.containsMany(["changed", 0]))).toBe(0);
  });

  test("refuses bad keys before it adds any", async () => {
    const filter = await openOn(server, uniqueName(), { capacity: 100 });
    await expect(filter.add(null)).rejects.toThrow(/^key must be/);
    await expect(filter.contains(1.5)).rejects.toThrow(RangeError);
    await expect(filter.addMany("abc")).rejects.toThrow(/not a single key/);
    await expect(filter.addMany(["good", undefined])).rejects.toThrow(/keys\[1\]/);
    expect(await filter.contains("good")).toBe(false);
  });

  test("a full filter says so, with the answers so far, and loses nothing", async () => {
    const options = { capacity: 100, maxBytes: 4096 };
    const filter = await openOn(server, uniqueName(), options);
    const error = await filter.addMany(range(0, 20_000)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FilterFullError);
    expect(error.results).toEqual(new BloomFilter(options).addMany(range(0, error.results.length)));
    expect(error.results.length).toBeGreaterThan(1000);
    await expectAll(filter, range(0, error.results.length));
    expect(await filter.add(0)).toBe(false);
  });

  test("of twenty that open at once one creates it, and other settings are reported", async () => {
    const [name, redis] = [uniqueName(), await clientFor(server)];
    const capacities = range(0, 20).map((index) => (index === 7 ? 900 : 500));
    const outcomes = await Promise.allSettled(
      capacities.map((capacity) => SharedFilter.open(redis, name, { ...PATIENT, capacity, shards: 2 })),
    );
    const opened = outcomes.filter(({ status }) => status === "fulfilled").map(({ value }) => value);
    expect([1, 19]).toContain(opened.length);
    for (const { reason } of outcomes.filter(({ status }) => status === "rejected")) {
      expect(reason).toBeInstanceOf(IncompatibleFilterError);
      expect(reason.message).toMatch(/exists with capacity \d00, not \d00/);
    }
    await Promise.all(opened.map((filter, index) => filter.add(index)));
    await expectAll(opened[0], range(0, opened.length));
    for (const other of [{ errorRate: 0.1 }, { shards: 3 }, { window: 5 }, { seed: 1 }]) {
      await expect(openOn(server, name, other)).rejects.toThrow(IncompatibleFilterError);
    }
  });

  test("names cannot reach each other's keys", async () => {
    const names = ["a", "{a}", "%7Ba%7D", "a}:meta", "a}:", "}", "{", "a:1", "1", "a b\r\n", "é"];
    const filters = await Promise.all(names.map((name) => openOn(server, name, { shards: 2, errorRate: 1e-9 })));
    await Promise.all(filters.map((filter, index) => filter.add(index)));
    for (const filter of filters) expect(count(await filter.containsMany(range(0, names.length)))).toBe(1);
  });

  test("a snapshot opens locally, and seeds or replaces a shared filter", async () => {
    const source = await openOn(server, uniqueName(), { capacity: 100, errorRate: 1e-4, seed: 9 });
    await source.addMany(range(0, 5000));
    const snapshot = await source.export();
    expect(count(importFilter(snapshot).containsMany(range(0, 5000)))).toBe(5000);

    const name = uniqueName();
    const seeded = await Promise.all(range(0, 3).map(() => openOn(server, name, { snapshot })));
    for (const filter of seeded) await expectAll(filter, range(0, 5000));
    await seeded[0].add("later");
    expect(await (await openOn(server, name, { snapshot })).contains("later")).toBe(true);
    await seeded[1].rebuild(snapshot);
    expect(Buffer.from(await seeded[2].export()).equals(snapshot)).toBe(true);
    await expect(openOn(server, uniqueName(), { snapshot, shards: 2 })).rejects.toThrow(/cannot be split/);
  });

  test("a snapshot of several shards holds every key and states its higher rate", async () => {
    const filter = await openOn(server, uniqueName(), { capacity: 3000, errorRate: 0.01, shards: 3 });
    await filter.addMany(range(0, 10_000));
    const local = importFilter(await filter.export());
    expect(count(local.containsMany(range(0, 10_000)))).toBe(10_000);
    expect(local.info().errorRate).toBeCloseTo(0.0297, 4);
    expect(count(local.containsMany(range(1e6, 1.1e6)))).toBeLessThan(2970);
  });

  test("create: false opens only what exists", async () => {
    const name = uniqueName();
    await expectUnavailable(openOn(server, name, { create: false }), "missing");
    await (await openOn(server, name)).add(1);
    expect(await (await openOn(server, name, { create: false })).contains(1)).toBe(true);
  });

  test("a snapshot has at most the stages that an import takes", async () => {
    const filter = await openOn(server, uniqueName(), { capacity: 1000, errorRate: 1e-6, shards: 65 });
    await expect(filter.export()).rejects.toThrow(/65 shards .* too much for one snapshot/);
  });

  test("close waits for adds, and then the handle refuses use", async () => {
    const name = uniqueName();
    const filter = await openOn(server, name);
    const adding = filter.addMany(range(0, 30_000));
    await filter.close();
    await expectAll(await openOn(server, name), range(0, 30_000));
    expect((await adding).length).toBe(30_000);
    await expect(filter.contains(1)).rejects.toThrow("This filter has been closed");
  });

  test("refuses a later layout by name, and leaves it alone", async () => {
    const name = uniqueName();
    const filter = await openOn(server, name, { window: 0 });
    await server.call("HSET", keyOf(name, "meta"), "version", 2);
    const fields = async () => (await server.call("HGETALL", keyOf(name, "meta"))).sort();
    const before = await fields();
    for (const attempt of [() => openOn(server, name), () => filter.add(1), () => filter.rebuild(() => [])]) {
      await expect(attempt()).rejects.toThrow(/layout version 2, and this release reads version 1/);
    }
    expect(await fields()).toEqual(before);
  });
});
