import type { Job, Measurement } from "../bloom/measure.ts";
import { WORKLOADS } from "../bloom/workloads.ts";
import { inChromium, inProgram, type Runtime } from "../harness/runtimes.ts";
import type { Suite } from "../harness/suite.ts";
import { againstTarget, figure, printTable } from "../harness/table.ts";

const MEASURE = new URL("../bloom/measure.ts", import.meta.url);
const BUN = process.env.BUN ?? "test/system/runtimes/tools/node_modules/.bin/bun";

const RUNTIMES: Record<string, () => Promise<Runtime>> = {
  Chromium: () => inChromium(MEASURE),
  Bun: () => inProgram("Bun", BUN, MEASURE),
  Node: () => inProgram("Node", process.env.OTHER_NODE ?? process.execPath, MEASURE),
};

export const suite: Suite = {
  title: "BloomFilter beside bloomfilter in Chromium, Bun and the Node that OTHER_NODE names",
  byDefault: false,
  async run({ full, wanted }) {
    for (const [name, start] of Object.entries(RUNTIMES)) {
      const workloads = WORKLOADS.filter(
        ({ title, capacity }) => wanted(`${name}: ${title}`) && (full || capacity === 1e6),
      );
      if (workloads.length === 0) continue;
      const runtime = await start();
      const rows = [["Workload", "Add, ns", "Hit, ns", "Miss, ns", "Add lead", "Hit lead", "Miss lead"]];
      for (const workload of workloads) {
        const run = (library: Job["library"]): Promise<Measurement> =>
          runtime.measure({ library, workload, passes: 3 });
        const [ours, peer] = [await run("bloomery"), await run("bloomfilter")];
        const columns = ["add", "hit", "miss"] as const;
        rows.push([
          workload.title,
          ...columns.map((column) => figure(ours[column])),
          ...columns.map((column) => againstTarget(peer[column] / ours[column], 1)),
        ]);
      }
      await runtime.close();
      printTable(runtime.name, rows);
    }
  },
};
