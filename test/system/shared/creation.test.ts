// Redis cannot tell a filter that was lost whole from one that never was, so creating one needs care.
import { expect, test } from "vitest";
import { BloomFilter } from "../../../src/index.ts";
import { expectAll, expectUnavailable, heldRebuild, openOn, ownServer, range } from "./helpers.ts";

const NAME = "seen";
const OPTIONS = { capacity: 1000, errorRate: 1e-6, window: 0 };

/** A handle that knew a filter of which Redis has no trace. */
async function afterTotalLoss() {
  const server = await ownServer();
  const veteran = await openOn(server, NAME, OPTIONS);
  await veteran.addMany(["old"]);
  await server.call("FLUSHALL");
  return { server, veteran };
}

test("a handle that describes no filter says nothing absent until there is one, of any shape", async () => {
  const { server } = await afterTotalLoss();
  const reader = await openOn(server, NAME);
  const calls = [reader.contains("old"), reader.containsMany(["old"]), reader.info(), reader.export()];
  await Promise.all(calls.map((call) => expectUnavailable(call, "missing")));
  expect(await server.call("DBSIZE")).toBe(0);
  await (await openOn(server, NAME, { ...OPTIONS, shards: 3 })).addMany(range(0, 100));
  await expectAll(reader, range(0, 100));
  expect(await reader.info()).toMatchObject({ shards: 3, window: 0 });
});

test("its first adds create the filter, while lookups race with them", async () => {
  const filter = await openOn(await ownServer(), NAME);
  const [, ...added] = await Promise.all([filter.contains(1).catch(() => {}), filter.add(1), filter.add(2)]);
  expect(added).toEqual([true, true]);
  expect([...(await filter.containsMany([1, 2, 3]))]).toEqual([1, 1, 0]);
  expect((await filter.info()).capacity).toBe(100_000);
});

test("its rebuild shows nobody an empty filter on the way", async () => {
  const { server } = await afterTotalLoss();
  const held = await heldRebuild(await openOn(server, NAME), ["old"]);
  const newcomer = await openOn(server, NAME);
  await expectUnavailable(newcomer.contains("old"), "missing");
  await held.finish();
  expect(await newcomer.contains("old")).toBe(true);
});

test("a loss that one process has seen is refused by those that start after it has ended", async () => {
  const { server, veteran } = await afterTotalLoss();
  await expectUnavailable(veteran.contains("x"), "missing");
  await veteran.close();
  const newcomer = await openOn(server, NAME, OPTIONS);
  await expectUnavailable(newcomer.contains("old"), "missing");
  await newcomer.resume();
  expect(await newcomer.add("old")).toBe(true);
});

test("a newcomer learns from a process that knew the filter not to trust its own", async () => {
  const { server, veteran } = await afterTotalLoss();
  const newcomer = await openOn(server, NAME, OPTIONS);
  await expectUnavailable(veteran.contains("x"), "replaced");
  await expectUnavailable(newcomer.contains("old"), "replaced");
});

test("a newcomer's snapshot does not pass for the lost filter", async () => {
  const { server, veteran } = await afterTotalLoss();
  await openOn(server, NAME, { snapshot: BloomFilter.from(["older"]).export(), window: 0 });
  await expectUnavailable(veteran.contains("old"), "replaced");
});

test("autoResume does not make a newcomer's filter pass for the lost one", async () => {
  const { server, veteran } = await afterTotalLoss();
  const newcomer = await openOn(server, NAME, { ...OPTIONS, autoResume: true });
  await server.call("SAVE");
  await server.restart();
  expect(await newcomer.add("new")).toBe(true);
  await expectUnavailable(veteran.contains("old"), "replaced");
});
