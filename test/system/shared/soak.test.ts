// Processes add and look up while faults come at random. SOAK_SEED and SOAK_FAULTS give other and longer runs.
import { expect, test } from "vitest";
import { shardKeys } from "../../../src/redis/shared/names.ts";
import { sleep, until } from "../support/index.ts";
import { openOn, ownServer, range } from "./helpers.ts";
import { spawnOn } from "./spawn.ts";

const SEED = Number(process.env.SOAK_SEED ?? 1);
const FAULTS = Number(process.env.SOAK_FAULTS ?? 60);
const NAME = "soak";

function generator(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

test.each([1, 2])("no wrong answer under random faults (%i shards)", { timeout: 0 }, async (shards) => {
  const server = await ownServer();
  const timeout = 1000;
  const open = (options) => until("a handle", () => openOn(server, NAME, { timeout, ...options }));
  const keeper = await open({ capacity: 200, errorRate: 1e-9, shards });
  const workers = await Promise.all([
    until("a worker", () => spawnOn(server, NAME, { timeout }, "redis")),
    until("a worker", () => spawnOn(server, NAME, { timeout }, "iovalkey")),
  ]);
  const handles = [keeper, await open({ replica: false }), ...workers];

  // Keys below `issued` are in the database, which the rebuilds scan.
  let issued = 0;
  const resolved = [];
  const toldNew = new Set();
  const tally = { lookups: 0, absent: 0, refused: 0, falseAbsent: [], newTwice: [], otherErrors: [] };
  const refuse = (error) => {
    tally.refused++;
    if (!/FilterUnavailableError|RebuildInProgressError/.test(error.name)) tally.otherErrors.push(error);
    return sleep(5);
  };
  let running = true;
  const traffic = handles.flatMap((handle, index) => {
    const random = generator(100 * SEED + index);
    const write = async () => {
      // Now and then a batch is large enough to be spliced.
      const fresh = range(issued, issued + 1 + random(random(20) === 0 ? 3000 : 20));
      const keys = [...range(Math.max(0, issued - 20), issued), ...fresh];
      issued += fresh.length;
      const flags = await handle.addMany(keys);
      for (const key of keys.filter((_, at) => flags[at])) {
        if (toldNew.has(key)) tally.newTwice.push(key);
        toldNew.add(key);
      }
      resolved.push(...keys);
    };
    const read = async () => {
      const keys = [...resolved.slice(-40), ...range(0, 10).map(() => resolved[random(resolved.length)])];
      const flags = await handle.containsMany([...keys.filter((key) => key !== undefined), "never added"]);
      tally.falseAbsent.push(...keys.filter((key, at) => key !== undefined && !flags[at]));
      tally.lookups += flags.length;
      tally.absent += 1 - flags.at(-1);
      await sleep(1);
    };
    return [write, read].map(async (step) => {
      while (running) await step().catch(refuse);
    });
  });

  const random = generator(SEED);
  const anyKey = (...suffixes) => shardKeys(NAME, shards)[random(shards)] + suffixes[random(suffixes.length)];
  const rebuild = (options) => keeper.rebuild(() => range(0, issued), { wait: 0, lease: 1000, ...options });
  const pause = async (stop, go) => {
    stop();
    await sleep(random(200));
    go();
  };
  const faults = [
    () => server.call("FLUSHALL"),
    () => server.call("DEL", anyKey("bits:0:0", "bits:1:0")),
    () => server.call("DEL", anyKey("meta", "log", "pending")),
    () => server.call("SCRIPT", "FLUSH"),
    () => server.call("CLIENT", "KILL", "TYPE", "normal"),
    async () => {
      await server.call("SAVE");
      await sleep(random(150));
      await server.restart();
    },
    () =>
      pause(
        () => server.freeze(),
        () => server.thaw(),
      ),
    () => {
      const { signal } = workers[random(workers.length)];
      return pause(
        () => signal("SIGSTOP"),
        () => signal("SIGCONT"),
      );
    },
  ];
  try {
    for (const _ of range(0, FAULTS)) {
      const plan = { seed: random(1000), capacity: 10 ** (2 + random(4)) };
      const rebuilding = random(2) === 0 && rebuild(plan).catch(refuse);
      await sleep(random(15));
      await faults[random(faults.length)]();
      await rebuilding;
      await sleep(random(60));
      await until("the filter to be mended", () => keeper.info().catch(() => rebuild().then(() => false)));
      const before = resolved.length;
      await until("traffic", () => resolved.length > before);
    }
  } finally {
    running = false;
    await Promise.all(traffic);
  }
  console.log({ ...tally, keys: issued });
  expect(tally).toMatchObject({ falseAbsent: [], newTwice: [], otherErrors: [] });
  expect(tally.absent).toBeGreaterThan(FAULTS);
  expect(tally.refused).toBeGreaterThan(0);
});
