// A process with a guard over PostgreSQL, which runs the calls that its parent sends.
import pg from "pg";
import { CacheGuard } from "../../../../src/guard/index.ts";
import { connect } from "../../support/clients.ts";

const { url, address, client, options } = JSON.parse(process.argv[2]);
const pool = new pg.Pool({ connectionString: url, application_name: "guard" });
pool.on("error", () => {}).on("connect", (connection) => connection.on("error", () => {}));
const first = async (text, ...values) => (await pool.query(text, values)).rows[0];

const usage = { loads: 0, running: 0, peak: 0, scans: 0 };
let gate = Promise.resolve();
let openGate = () => {};

const guard = new CacheGuard({
  name: "items",
  redis: (await connect(client, address)).redis,
  async load(id) {
    usage.peak = Math.max(usage.peak, ++usage.running);
    try {
      const passage = gate;
      const row = await first("SELECT id, version FROM items WHERE id = $1", id);
      usage.loads++;
      await passage;
      if (usage.slowness) await new Promise((resolve) => setTimeout(resolve, usage.slowness));
      return row;
    } finally {
      usage.running--;
    }
  },
  async keys() {
    usage.scans++;
    return (await pool.query("SELECT id FROM items")).rows.map(({ id }) => id);
  },
  ...options,
});

const insert = async () => (await first("INSERT INTO items DEFAULT VALUES RETURNING id")).id;

const calls = {
  ready: () => guard.ready(),
  rebuild: () => guard.rebuild(),
  get: (id) => guard.get(id),
  getEach: (ids) => Promise.all(ids.map((id) => guard.get(id))),
  insert: () => guard.insert(insert),
  insertAndDie: () => guard.insert(() => insert().then(() => process.kill(process.pid, "SIGKILL"))),
  update: (id) =>
    guard.update(id, async () => {
      return (await first("UPDATE items SET version = version + 1 WHERE id = $1 RETURNING version", id))?.version;
    }),
  updateAndDie: (id) =>
    guard.update(id, async () => {
      await first("INSERT INTO items VALUES ($1, 2) ON CONFLICT (id) DO UPDATE SET version = 2", id);
      process.kill(process.pid, "SIGKILL");
    }),
  delete: (id) => guard.delete(id, () => first("DELETE FROM items WHERE id = $1", id)),
  stats: () => ({ ...guard.stats(), ...usage }),
  /** Loads that begin from now on read their row, and return it after `release`. */
  hold() {
    gate = new Promise((resolve) => {
      openGate = resolve;
    });
  },
  release: () => openGate(),
  slowLoads(milliseconds) {
    usage.slowness = milliseconds;
  },
};

process.on("message", async ({ ticket, name, args }) => {
  try {
    process.send({ ticket, result: await calls[name](...args) });
  } catch (error) {
    process.send({ ticket, error: { name: error.name, message: error.message } });
  }
});
process.on("disconnect", () => process.exit());
process.send({ ticket: 0 });
