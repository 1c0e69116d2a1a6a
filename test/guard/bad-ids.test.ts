import { beforeEach, describe, expect, test, vi } from "vitest";
import { range } from "../support/keys.ts";
import { advance, delay, guardOf, never, outcome, settle, Table } from "./support.ts";

let table: Table;
const isJunk = (id) => !/^\d{1,9}$/.test(id);
/** Makes the table fail as a column of integers does. */
function refuseJunk(fail = (id) => Promise.reject(new Error(`invalid input syntax for type integer: "${id}"`))) {
  table.pause = (id) => (isJunk(id) ? fail(id) : delay(5));
}
const loadMany = async (ids) => Promise.all(ids.map((id) => table.load(id)));
const row = (id) => ({ id, version: 1 });

beforeEach(() => {
  vi.useFakeTimers();
  table = new Table();
  refuseJunk();
});

const FAILURES = {
  "an error that quotes the id": undefined,
  "an error that does not": () => Promise.reject(new Error("malformed")),
  "a query that hangs": never,
};

describe.each(Object.keys(FAILURES))("ids that end in %s", (failure) => {
  test.each(["after a row has loaded", "before any has"])("fail no other id, %s", async (when) => {
    const guard = guardOf(table, { timeout: 1000, concurrency: 1000 });
    refuseJunk(FAILURES[failure]);
    if (when.startsWith("after")) await settle(guard.get(99));
    for (const id of range(3)) {
      for (const junk of range(15, (index) => [`junk${index}`, 2 ** 40 + index][index % 2])) {
        expect(await settle(guard.get(junk))).toHaveProperty("name", "DatabaseUnavailableError");
      }
      await settle(Promise.allSettled(range(50, (index) => guard.get(`burst${index}`))));
      expect(await settle(guard.get(id))).toEqual(row(id));
    }
    if (when.startsWith("after")) expect(guard.events("breaker")).toEqual([]);
  });
});

test("bad ids that look like good ones do not open the breaker of a new guard", async () => {
  table.pause = (id) => id >= 40_000 && Promise.reject(new Error(`value "${id}" is out of range for type smallint`));
  const guard = guardOf(table);
  for (const _ of range(20)) await settle(guard.get(40_000));
  expect(await guard.get(7)).toEqual(row(7));
});

test("a row that has gone bad since it loaded does not open it either", async () => {
  const guard = guardOf(table);
  for (const id of [1, 2]) await settle(guard.get(id));
  table.pause = (id) => (isJunk(id) || id === 2) && Promise.reject(new Error("malformed"));
  for (const index of range(30)) await settle(guard.get(`junk${index}`));
  expect(guard.events("breaker")).toEqual([]);
});

test("a bad id holds no slot while it waits for its retry", async () => {
  const guard = guardOf(table, { concurrency: 1, retries: 10, timeout: 60_000 });
  void outcome(guard.get("junk"));
  const read = guard.get(7);
  await advance(5);
  expect(await read).toEqual(row(7));
});

test.each([
  ["refuses", () => table.fail()],
  ["hangs", () => Object.assign(table, { pause: never })],
])("a database that %s opens the breaker, and bad ids cannot keep it open", async (_, breakDown) => {
  const guard = guardOf(table, { timeout: 1000 });
  for (const id of [98, 99]) await settle(guard.get(id));
  breakDown();
  await settle(Promise.allSettled(range(10, (id) => guard.get(id))));
  await advance(500);
  expect(await settle(guard.get(50))).toMatchObject({ reason: "circuit-open" });
  refuseJunk();
  for (const index of range(100)) {
    await settle(guard.get(`junk${index}`));
    await advance(20);
  }
  expect(guard.events("breaker").map(({ open }) => open)).toEqual([true, false]);
});

describe("a bad id in a batch", () => {
  test("fails that call alone, and not those that shared its lookups", async () => {
    const guard = guardOf(table, { loadMany, retries: 0 });
    table.pause = (id) => delay(5).then(() => isJunk(id) && Promise.reject(new Error("malformed")));
    const calls = [
      guard.getMany([1, 2, 3, "junk"]),
      guard.getMany([1, "junk"]),
      guard.getMany([2, 3, 4]),
      ...range(100, () => guard.get(1)),
    ];
    const [first, second, batch, ...singles] = await settle(Promise.all(calls.map(outcome)));
    expect([first.reason, second.reason]).toEqual(["failed", "failed"]);
    expect([batch, singles]).toEqual([[2, 3, 4].map(row), Array(100).fill(row(1))]);
    expect(guard.stats().queries).toBeLessThanOrEqual(5);
  });

  test("is absent if the filter says so, even when it is audited", async () => {
    const guard = guardOf(table, { loadMany, keys: table.keys, errorRate: 1e-9 });
    await settle(guard.ready());
    expect(await settle(guard.getMany([1, "junk", 2]))).toEqual([row(1), undefined, row(2)]);
    expect(guard.stats()).toMatchObject({ audits: 1, queries: 2 });
  });
});
