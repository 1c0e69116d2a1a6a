import { beforeEach, expect, test, vi } from "vitest";
import { InvalidationError } from "../../src/guard/index.ts";
import { advance, guardOf, outcome, settle, Table } from "./support.ts";

let table: Table;
beforeEach(() => {
  vi.useFakeTimers();
  table = new Table();
});

test("update and delete run the write, return its result and drop the rows", async () => {
  const guard = guardOf(table);
  await guard.getMany([1, 2, 3]);
  expect(await guard.update([1, "2"], () => table.write(1, 2) + table.write(2, 2))).toBe(3);
  expect(await guard.delete(3n, async () => table.rows.delete("3"))).toBe(true);
  expect((await guard.getMany([1, 2, 3])).map((row) => row?.version)).toEqual([2, 2, undefined]);
});

test("a slow load neither brings the old row back nor hands it to a later reader", async () => {
  const guard = guardOf(table);
  const hold = table.holdNext();
  const early = guard.get(7);
  await advance();
  await guard.update(7, () => table.write(7, 2));
  expect((await guard.get(7)).version).toBe(2);
  hold.resolve();
  expect((await early).version).toBe(1);
  expect((await guard.get(7)).version).toBe(2);
});

test("a refresh in flight does not bring a deleted row back", async () => {
  const guard = guardOf(table, { ttl: 1000 });
  await guard.get(7);
  await advance(999);
  const hold = table.holdNext();
  await guard.get(7);
  await advance();
  expect(table.running).toBe(1);
  await guard.delete(7, () => table.rows.delete("7"));
  hold.resolve();
  await advance();
  expect(await guard.get(7)).toBeUndefined();
});

test("a negative entry is short-lived, and an insert clears it at once", async () => {
  const guard = guardOf(table);
  for (const _ of [1, 2]) expect(await guard.getMany([500, 501])).toEqual([undefined, undefined]);
  expect(table.loads).toEqual([500, 501]);
  table.write(501);
  expect(await guard.insert(() => table.write(500))).toBe(500);
  expect((await guard.getMany([500, 501])).map((row) => row?.id)).toEqual([500, undefined]);
  await advance(5000);
  expect(await guard.get(501)).toEqual({ id: 501, version: 1 });
});

test("a load that began before an insert leaves no negative entry", async () => {
  const guard = guardOf(table);
  const hold = table.holdNext();
  const early = guard.get(500);
  await advance();
  await guard.insert(() => table.write(500));
  hold.resolve();
  expect(await early).toBeUndefined();
  expect(await guard.get(500)).toEqual({ id: 500, version: 1 });
});

test("an update that throws may have committed, so the row is dropped all the same", async () => {
  const guard = guardOf(table);
  await guard.get(7);
  const lost = new Error("connection lost after COMMIT");
  await expect(guard.update(7, () => table.write(7, 2) && Promise.reject(lost))).rejects.toBe(lost);
  expect((await guard.get(7)).version).toBe(2);
});

test("a write that cannot be delivered says that it succeeded, is seen here, and is retried", async () => {
  const added = [];
  let down = true;
  const filter = {
    containsMany: (keys) => Uint8Array.from(keys, (key) => added.includes(key)),
    addMany: async (keys) => (down ? Promise.reject(new Error("no route")) : added.push(...keys)),
  };
  const guard = guardOf(table, { filter, auditRate: 0 });
  const error = await settle(guard.insert(() => table.write(500)));
  expect(error).toBeInstanceOf(InvalidationError);
  expect(error).toMatchObject({ ids: [500], result: 500, message: expect.stringMatching(/write succeeded.*no route/) });
  expect(await guard.get(500)).toEqual({ id: 500, version: 1 });
  await advance(5000);
  expect(guard.stats().undelivered).toBe(1);
  down = false;
  await advance(500);
  expect([added, guard.stats().undelivered, guard.events("invalidation-delivered").length]).toEqual([[500], 0, 1]);

  down = true;
  await settle(guard.insert(() => table.write(501)));
  expect(await outcome(guard.close())).toMatchObject({ name: "InvalidationError", ids: [501] });
});
