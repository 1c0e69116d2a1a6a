// What a guard without Redis does in every runtime.
import { CacheGuard } from "bloomery/guard";

const rows = new Map(Array.from({ length: 1000 }, (_, id) => [id, { id, at: new Date(id), bytes: Uint8Array.of(id) }]));
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Made while the module loads, when workerd allows neither timers nor random numbers.
const guard = new CacheGuard({
  name: "rows",
  load: (id) => pause(5).then(() => rows.get(id)),
  keys: () => rows.keys(),
  errorRate: 1e-9,
  auditRate: 0,
});

export async function scenario(id) {
  await guard.ready();
  const { queries } = guard.stats();
  const [first, second] = await Promise.all([guard.get(id), guard.get(id)]);
  first.at.setTime(-1);
  const absent = await guard.getMany(Array.from({ length: 1000 }, (_, index) => 5000 + index));
  await guard.insert(() => rows.set(id + 2000, "new") && id + 2000);
  return {
    row: [second.at.getTime(), second.bytes[0]],
    absent: absent.every((row) => row === undefined),
    inserted: await guard.get(id + 2000),
    queries: guard.stats().queries - queries,
  };
}
