import { expect, onTestFinished, test } from "vitest";
import { examplesOf, runExample } from "../../support/doc-examples.ts";
import { bulk, startRecorded } from "../interop/recorded-server.ts";
import { HOST, startKvrocks, startRedis } from "../support/index.ts";

const examples = ["docs/shared-filter.md", "docs/interop.md"]
  .flatMap((page) => examplesOf(page))
  .filter(({ code }) => code.includes("bloomery/redis"));

const GIVEN = `
const ids = [41, 42];
const db = { async *streamUserIds() { yield ids; } };`;

/** What the Java service of the Redisson example has stored. */
const JAVA = `
import { openRedisson as openAsJava } from "bloomery/redis";
await (await openAsJava(redis, "users", { codec: "Kryo5Codec", integers: "Long", capacity: 100, errorRate: 0.01 })).add(42);`;

/** Kvrocks has no BF.LOADCHUNK, so a push goes to a server that answers as RedisBloom does for a new key. */
function acceptPush([name]) {
  if (name === "BF.INFO") return "-ERR not found\r\n";
  return name === "TYPE" ? "+none\r\n" : name.startsWith("EVAL") ? bulk("run_id:1") : "+OK\r\n";
}

async function serverFor(code) {
  if (code.includes(".push(")) return startRecorded(acceptPush);
  const server = await (code.includes("openRedisBloom") ? startKvrocks() : startRedis());
  onTestFinished(() => server.stop());
  return server;
}

test.each(examples)("$title", async ({ code }) => {
  const { port } = await serverFor(code);
  const client = `import { Redis } from "ioredis"; const redis = new Redis(${port}, "${HOST}");`;
  await expect(runExample(code, client + GIVEN + (code.includes("openRedisson") ? JAVA : ""))).resolves.toBe("");
});
