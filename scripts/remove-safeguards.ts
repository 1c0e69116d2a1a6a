// remove-safeguards.ts [word ...]
// Takes each safeguard out of a copy of the shared filter, and fails unless a fault test notices.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** The file is under src/redis, and the tests are a file under test/system/shared and part of a title. */
type Removal = [file: string, code: string, without: string, tests: string, title: string];

const [CHANNEL, PRELUDE, LIFECYCLE] = ["shared/channel.ts", "shared/lua/prelude.ts", "shared/lua/lifecycle.ts"];

// biome-ignore format: one safeguard to a line or two
const SAFEGUARDS: Record<string, Removal> = {
  "writers wait": [CHANNEL, "let left = this.window", "let left = 0", "freshness", "right after its add .window 200"],
  "a copy expires": [CHANNEL, "return now - this.#syncedAt < window &&", "return !!this.state ||", "freshness", "paused|cut off"],
  "a sync counts from its sending": [CHANNEL, "this.#syncedAt = sentAt;\n          this.#syncedAtDate = sentAtDate",
    "this.#syncedAt = performance.now(); this.#syncedAtDate = Date.now()", "freshness", "delayed sync"],
  "a gap drops the copy": ["shared/replica.ts", "gap || loss", "loss", "freshness", "trimmed log"],
  "calls have deadlines": ["connection.ts", "await within(work, 1)", "await work", "freshness", "frozen.*ioredis"],
  "scripts reload": ["connection.ts", '"NOSCRIPT"', '"none"', "loss", "redis-server.*flushed scripts"],
  "adds reach an open build": ["shared/lua/bits.ts", "if ARGV[3] ~= '' then", "if false then", "rebuild", "during the scan"],
  "a splice names its position": ["shared/lua/bits.ts", " or number('position') ~= tonumber(ARGV[2])", "", "splice", "just before"],
  "a splice follows the one before": ["shared/lua/bits.ts", "ARGV[3] ~= '' and m.splice ~= ARGV[3]", "false", "splice", "its script 1"],
  "a splice is undone in the copy": ["shared/writer.ts", "splice.undo()", "splice", "splice", "wave that fails"],
  "a switch waits for late adds": [LIFECYCLE, "number('pending') ~= tonumber(ARGV[2])", "false", "rebuild", "during the upload"],
  "one rebuilder at a time": [LIFECYCLE, "if m.build then return m.build == ARGV[2] and 1 or 0 end", "", "rebuild", "two rebuilders"],
  "a build's scripts name it": [LIFECYCLE, " or m.build ~= ARGV[1] then return false end\\n", " then return false end\\n", "rebuild", "stalled past"],
  "a lock expires": [PRELUDE, "(now() > number('buildUntil') or ", "(", "rebuild", "killed while scanning"],
  "the bitmap's length is checked": [PRELUDE, "and damaged(m.live) then", "and false then", "loss", "redis-server.*deleted bitmap stops"],
  "a new bitmap is checked": [PRELUDE, " or damaged(spare())", "", "loss", "redis-server.*during its upload"],
  "the list of adds is checked": [PRELUDE, " or call('LLEN', pending) ~= number('pending')", "", "loss", "redis-server.*deleted list"],
  "a restart is noticed": [PRELUDE, "if node ~= m.node then", "if false then", "loss", "redis-server.*old snapshot"],
  "a Sentinel failover is noticed": [PRELUDE, "if node ~= m.node then", "if false then", "topologies", "Sentinel.*redis-server"],
  "a Cluster failover is noticed": [PRELUDE, "if node ~= m.node then", "if false then", "topologies", "redis-server.*stops the shard"],
  "a moving slot is refused": [PRELUDE, "type(whole) ~= 'number'", "false", "topologies", "redis-server.*slot that moves"],
  "the replication id counts": ["shared/lua/identity.ts", "infoField(text, 'master_replid')", "''", "loss", "redis-server.*its promotion"],
  "INFO is required": ["shared/lua/identity.ts", "    error(", "    do return redis.call('HGET', KEYS[1], 'node') end error(", "loss", "redis-server.*without INFO"],
  "a sync is a write": [PRELUDE, "call('HDEL', meta, '')", "", "loss", "redis-server.*cut off from"],
  "half a write is a loss": [PRELUDE, "if m.writing then", "if false then", "loss", "redis-server.*half way"],
  "a log cannot go back": ["shared/lua/log.ts", "then lose('rewound')", "then position = head", "loss", "redis-server.*older dump"],
  "a newcomer's filter is not trusted": ["shared/shard.ts", ': "replaced")', ": undefined)", "loss", "redis-server.*knew the filter"],
  "a witness records a loss": ["shared/shard.ts", "!config || this", "true || this", "creation", "has seen|learns"],
  "a snapshot does not vouch": ["shared/rebuild.ts", "!control.seeding", "true", "creation", "snapshot does not"],
  "autoResume does not vouch": ["shared/shard.ts", "Number(!only)", "1", "creation", "autoResume"],
  "remains mark a loss": [LIFECYCLE, "if remains or ", "if ", "loss", "redis-server.*replace deleted metadata"],
  "other shards mark a loss": [LIFECYCLE, " or ARGV[4] ~= ''", "", "loss", "redis-server.*lost shard 0"],
  "an expired intent is a doubt": [PRELUDE, "    mark('doubted')", "", "guard-support", "row is committed"],
  "only a later rebuild clears a doubt": [LIFECYCLE, "m[field] ~= m.build", "true", "guard-support", "after a doubt"],
};

const words = process.argv.slice(2);
const copy = mkdtempSync(join(tmpdir(), "bloomery-safeguards-"));
for (const path of ["src", "assembly", "build", "test", "docs", "package.json", "vitest.config.ts"]) {
  cpSync(path, join(copy, path), { recursive: true });
}
symlinkSync(resolve("node_modules"), join(copy, "node_modules"));

try {
  for (const [name, [file, code, without, tests, title]] of Object.entries(SAFEGUARDS)) {
    if (words.length > 0 && !words.some((word) => name.includes(word))) continue;
    const path = join(copy, "src/redis", file);
    const original = readFileSync(path, "utf8");
    if (!original.includes(code)) throw new Error(`${file} no longer holds the code of "${name}"`);
    writeFileSync(path, original.replace(code, without));
    const options = ["--project=system", "--reporter=json", "--outputFile=report.json", "--testTimeout=25000"];
    const vitest = ["node_modules/vitest/vitest.mjs", "run", ...options, `shared/${tests}`, "-t", title];
    rmSync(join(copy, "report.json"), { force: true });
    spawnSync(process.execPath, vitest, { cwd: copy });
    writeFileSync(path, original);
    const { numFailedTests, numPassedTests, testResults } = JSON.parse(readFileSync(join(copy, "report.json"), "utf8"));
    const failures = testResults[0].assertionResults.flatMap(
      (test: { failureMessages: string[] }) => test.failureMessages,
    );
    const noticed = numFailedTests > 0 && numPassedTests === 0;
    console.log(`${noticed ? "noticed" : "MISSED "}  ${name}: ${failures[0]?.split("\n")[0].slice(0, 100) ?? ""}`);
    if (!noticed) process.exitCode = 1;
  }
} finally {
  rmSync(copy, { recursive: true, force: true });
}
