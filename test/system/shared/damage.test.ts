// Whatever the filter's keys in Redis hold, a call gives the right answer or a clear error.
import { afterAll, beforeAll, expect, test } from "vitest";
import { BloomFilter, CorruptFilterError } from "../../../src/index.ts";
import { SharedFilter } from "../../../src/redis/index.ts";
import { type Server, startRedis } from "../support/index.ts";
import { clientFor, count, expectAll, heldRebuild, keyOf, openOn, PATIENT, range, uniqueName } from "./helpers.ts";

const OPTIONS = { capacity: 50, errorRate: 1e-4, window: 0 };
const KEYS = range(0, 300);
const CLEAR_ERRORS = /^(CorruptFilterError|IncompatibleFilterError|FilterUnavailableError|RebuildInProgressError)$/;
const FIELDS = `version window config complete lineage node epoch position logBytes revision live id0 layout0 bytes0
  allocated0 set0 limit0 lost published build buildSeed pending intents`.split(/\s+/);
/** Undefined deletes the field. */
const VALUES = [undefined, "", "0", "-1", "1.5", "64", "1e15", "nan", "null", "{}"];

let server: Server;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

/** Damages a filter that has grown, and uses it through a handle from before and one from after. */
async function expectSafe(redis, what, damage) {
  const name = uniqueName();
  const before = await SharedFilter.open(redis, name, { ...OPTIONS, ...PATIENT });
  await before.addMany(KEYS);
  const neighbour = BloomFilter.from(["neighbour"]);
  const untouched = neighbour.export();
  await damage(keyOf(name, "meta"));
  const refusal = (error) => void expect(error.name, `${what}: ${error.stack}`).toMatch(CLEAR_ERRORS);
  const after = await SharedFilter.open(redis, name, { create: false, timeout: 1000 }).catch(refusal);
  for (const filter of [after, before].filter(Boolean)) {
    await filter.containsMany([...KEYS, "x"]).then((flags) => expect(count(flags), what).toBeGreaterThan(299), refusal);
    for (const call of [() => filter.add("new"), () => filter.export()]) await call().catch(refusal);
  }
  await before.rebuild(() => KEYS, { wait: 0 }).catch(refusal);
  await Promise.all([before.close(), after?.close()]);
  expect(neighbour.export(), what).toEqual(untouched);
}

test.each(FIELDS)("any value of the field %s", async (field) => {
  const redis = await clientFor(server);
  for (const value of VALUES) {
    await expectSafe(redis, `${value}`, (meta) =>
      value === undefined ? redis.hdel(meta, field) : redis.hset(meta, field, value),
    );
  }
});

test.each([
  ...["shards", "capacity", "errorRate", "seed", "grow", "maxBytes"].map((name) => ["config", name]),
  ...["errorRate", "seed", "grow", "maxBytes", "capacity", "limit", "blocks", "probes"].map((name) => [
    "layout0",
    name,
  ]),
])("a value out of range in %s, for %s", async (field, name) => {
  const redis = await clientFor(server);
  for (const value of ["-1", "1.5", "1e300", '"7"', "[]"]) {
    await expectSafe(redis, value, async (meta) => {
      const json = await redis.hget(meta, field);
      await redis.hset(meta, field, json.replace(new RegExp(`("${name}":)[^,}]+`), `$1${value}`));
    });
  }
});

test.each(["meta", "log", "bits:0:0"])("a key of another type at %s", async (suffix) => {
  const redis = await clientFor(server);
  await expectSafe(redis, suffix, async (meta) => {
    const key = meta.replace(/meta$/, suffix);
    await redis.multi().del(key).sadd(key, "other").exec();
  });
});

test("the error for damaged metadata names the key, and its cure works", async () => {
  const name = uniqueName();
  await (await openOn(server, name, OPTIONS)).addMany(KEYS);
  await server.call("HSET", keyOf(name, "meta"), "allocated0", 1 << 20);
  const error = await openOn(server, name).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CorruptFilterError);
  expect(error.message).toContain(`"${keyOf(name, "meta")}" is damaged: allocated0 must be`);
  await server.call("DEL", keyOf(name, "meta"));
  const filter = await openOn(server, name);
  await filter.rebuild(() => KEYS);
  await expectAll(filter, KEYS);
});

test.each([
  ["is cut short", (entry) => entry.subarray(0, -3)],
  ["is empty", () => ""],
  ["names another stage", (entry) => entry.fill(200, 17, 18)],
  ["names another generation", (entry) => entry.fill("x", 1, 2)],
])("a log entry that %s costs a download and no key", async (_, damage) => {
  const [name, redis] = [uniqueName(), await clientFor(server)];
  const reader = await openOn(server, name, OPTIONS);
  await (await openOn(server, name)).add("key");
  await redis.lset(keyOf(name, "log"), -1, damage(await redis.lindexBuffer(keyOf(name, "log"), -1)));
  expect([...(await reader.containsMany(["key", "other"]))]).toEqual([1, 0]);
});

test("a damaged list of adds abandons the rebuild", async () => {
  const name = uniqueName();
  const filter = await openOn(server, name, OPTIONS);
  const held = await heldRebuild(filter, []);
  await filter.add("during");
  await server.call("LSET", keyOf(name, "pending"), 0, "half");
  await expect(held.finish()).rejects.toThrow(/rebuild was abandoned/);
  expect(await filter.contains("during")).toBe(true);
});
