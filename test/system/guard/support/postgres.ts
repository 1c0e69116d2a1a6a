// A real PostgreSQL on a free loopback port, with the table that the guard's processes share.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { freePort, HOST, until } from "../../support/index.ts";

const INSTALLED = "/usr/lib/postgresql";
/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

export async function startPostgres() {
  const bin = join(INSTALLED, readdirSync(INSTALLED).sort().at(-1), "bin");
  const dir = mkdtempSync(join(tmpdir(), "bloomery-postgres-"));
  const isRoot = process.getuid() === 0;
  if (isRoot) chownSync(dir, NOBODY.uid, NOBODY.gid);
  const options = { cwd: dir, ...(isRoot && NOBODY) };
  execFileSync(join(bin, "initdb"), ["-D", dir, "-U", "test", "-A", "trust", "--no-sync", "--no-locale"], options);
  const port = await freePort();
  const settings = ["-D", dir, "-h", HOST, "-p", `${port}`, "-k", dir, "-F"];
  const server = spawn(join(bin, "postgres"), settings, { ...options, stdio: "ignore" });
  const quit = () => server.kill("SIGQUIT");
  process.on("exit", quit);
  const url = `postgres://test@${HOST}:${port}/postgres`;
  const pool = new pg.Pool({ connectionString: url, max: 2, application_name: "tests" }).on("error", () => {});
  await until("PostgreSQL", () => pool.query("SELECT 1"));
  const query = async (text, values = []) => (await pool.query(text, values)).rows;

  return {
    url,
    query,
    /** Makes the table `items` anew, with ids 1 to `count` at version 1. */
    async fill(count) {
      await query("DROP TABLE IF EXISTS items");
      await query("CREATE TABLE items (id serial PRIMARY KEY, version integer NOT NULL DEFAULT 1)");
      await query("INSERT INTO items (version) SELECT 1 FROM generate_series(1, $1::integer)", [count]);
    },
    /** Breaks the connections of the guard's processes. */
    dropConnections: () =>
      query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'guard'"),
    async stop() {
      await pool.end();
      process.off("exit", quit);
      if (quit()) await once(server, "exit");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
