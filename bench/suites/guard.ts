import { type Server, startRedis } from "../../test/system/support/server.ts";
import { LIBRARIES, type LibraryName, type Setup } from "../guard/libraries.ts";
import { Contender } from "../guard/process.ts";
import type { Suite } from "../harness/suite.ts";
import { againstTarget, figure, printTable } from "../harness/table.ts";

const NAMES = Object.keys(LIBRARIES) as LibraryName[];
const LONG_TTL = 600_000;
const HOT_ROWS = 1000;

type Start = (setup?: Partial<Setup>) => Promise<Contender>;

/** Runs `work` with a Redis of its own, and ends every process that it started. */
async function withRedis<Result>(work: (start: (library: LibraryName) => Start, redis: Server) => Promise<Result>) {
  const redis = await startRedis();
  const started: Contender[] = [];
  try {
    return await work(
      (library) => async (setup) => {
        const contender = await Contender.start(library, { port: redis.port, ttl: LONG_TTL, ...setup });
        started.push(contender);
        return contender;
      },
      redis,
    );
  } finally {
    await Promise.all([...started, redis].map((each) => each.stop()));
  }
}

function outage(fault: "kill" | "freeze") {
  return async (start: Start, redis: Server): Promise<string> => {
    const contender = await start();
    await redis[fault]();
    const { hung, failed, peak } = await contender.run("traffic", 3000, 3000);
    return `${figure(hung)} hung, ${figure(failed)} failed, ${figure(peak)} at once`;
  };
}

const DISASTERS: Record<string, (start: Start, redis: Server) => Promise<string>> = {
  async "20,000 absent ids: queries"(start) {
    const absent = Array.from({ length: 20_000 }, (_, index) => 1e6 + index);
    return figure(await (await start()).run("burst", absent));
  },
  async "One expired key, 4 processes × 500 reads: queries"(start) {
    const four = await Promise.all([1, 2, 3, 4].map(() => start({ ttl: 1000 })));
    for (const contender of four) await contender.run("burst", [7]);
    // Late enough that no cache serves the expired row.
    const at = Date.now() + 2100;
    const queries = await Promise.all(four.map((contender) => contender.run("burst", Array(500).fill(7), at)));
    return figure(queries.reduce((sum, each) => sum + each));
  },
  async "A slow load races an update: old row served"(start) {
    return `${await (await start()).run("races", 20)} of 20`;
  },
  "Redis killed, 3,000 reads": outage("kill"),
  "Redis frozen, 3,000 reads": outage("freeze"),
};

interface Speed {
  inFlight: number;
  setup(library: LibraryName): Partial<Setup>;
  targets: Partial<Record<LibraryName, number>>;
}

const LOCAL_TARGETS = { bentocache: 10, "async-cache-dedupe": 2 };

const SPEEDS: Record<string, Speed> = {
  "Local hit, no Redis": { inFlight: 1, setup: () => ({ port: 0 }), targets: LOCAL_TARGETS },
  // With Redis, async-cache-dedupe would have no local tier.
  "Local hit, kept in step with Redis": {
    inFlight: 1,
    setup: (library) => (library === "async-cache-dedupe" ? { port: 0 } : {}),
    targets: LOCAL_TARGETS,
  },
  "Redis hit, 100 in flight": {
    inFlight: 100,
    setup: () => ({ local: false }),
    targets: { bentocache: 1, "cache-manager": 1, "async-cache-dedupe": 1 },
  },
  "Redis hit, 1 in flight": { inFlight: 1, setup: () => ({ local: false }), targets: {} },
};

function measureSpeed({ inFlight, setup, targets }: Speed, passes: number): Promise<string[]> {
  return withRedis(async (start) => {
    const contenders = await Promise.all(NAMES.map((name) => start(name)(setup(name))));
    for (const contender of contenders) await contender.run("preload", HOT_ROWS);
    const best = NAMES.map(() => 0);
    for (let pass = 0; pass < passes; pass++) {
      for (const [index, contender] of contenders.entries()) {
        best[index] = Math.max(best[index] as number, await contender.run("throughput", HOT_ROWS, inFlight, 250));
      }
    }
    return best.map((rate, index) => {
      const ratio = againstTarget((best[0] as number) / rate, targets[NAMES[index] as LibraryName]);
      return index === 0 ? figure(rate) : `${figure(rate)}, ${ratio}`;
    });
  });
}

export const suite: Suite = {
  title: "The cache guard beside other caches (needs redis-server)",
  byDefault: false,
  async run({ full, wanted }) {
    const disasters: string[][] = [];
    for (const [title, run] of Object.entries(DISASTERS).filter(([title]) => wanted(title))) {
      const row = [title];
      for (const name of NAMES) row.push(await withRedis((start, redis) => run(start(name), redis)));
      disasters.push(row);
    }
    if (disasters.length > 0) printTable("A database with 20 ms of latency", [["Work", ...NAMES], ...disasters]);

    const speeds: string[][] = [];
    for (const [title, speed] of Object.entries(SPEEDS).filter(([title]) => wanted(title))) {
      speeds.push([title, ...(await measureSpeed(speed, full ? 15 : 5))]);
    }
    if (speeds.length > 0) printTable("Reads per second, and bloomery's lead", [["Work", ...NAMES], ...speeds]);
  },
};
