import { expect, test } from "vitest";
import { outcome, Table } from "../../guard/support.ts";
import { VARIED_ROW } from "../../guard/varied-row.ts";
import { range } from "../../support/keys.ts";
import { CLIENTS, startRedis } from "../support/index.ts";
import { forTest, twoGuards } from "./support/guards.ts";

const startValkey = async () => forTest(await startRedis({ binary: "valkey-server" }));
const versions = async (guard, ids) => (await guard.getMany(ids)).map((row) => row?.version);

test.each(CLIENTS)("%s on Valkey: guards share their rows, their filter and their writes", async (client) => {
  const server = await startValkey();
  const table = new Table();
  const [a, b] = await twoGuards(server, table, { maxRows: 0 }, client);
  await a.getMany(range(100));
  for (const id of range(100)) expect(await b.get(id)).toEqual({ id, version: 1 });
  expect(await b.get(500)).toBeUndefined();
  expect([table.scans, b.stats().queries]).toEqual([1, 0]);

  await a.update(7, () => table.write(7, 2));
  await a.delete(8, () => table.rows.delete("8"));
  await a.insert(() => table.rows.set("Row", VARIED_ROW) && ["Row", table.write(500, 2)]);
  expect(await versions(b, [7, 8, 500])).toEqual([2, undefined, 2]);
  for (const guard of [a, b]) expect(await guard.get("Row")).toStrictEqual(VARIED_ROW);
  await a.invalidate(9);
  table.fail();
  expect(await outcome(b.get(9))).toMatchObject({ reason: "failed" });
  await Promise.all([a.close(), b.close()]);
  expect([...a.events("redis-error"), ...b.events("redis-error")]).toEqual([]);
});

test("after Valkey restarts from an old snapshot, no old row and no old filter is trusted", async () => {
  const server = await startValkey();
  const table = new Table();
  const [a, b] = await twoGuards(server, table);
  await b.getMany([7, 8]);
  await server.call("SAVE");
  await a.update(7, () => table.write(7, 2));
  await a.insert(() => table.write(500, 2));
  await server.restart();
  for (const guard of [b, a]) expect(await versions(guard, [7, 8, 500])).toEqual([2, 1, 2]);
});
