import { isolated } from "../harness/isolate.ts";
import type { Suite } from "../harness/suite.ts";
import { againstTarget, figure, printTable } from "../harness/table.ts";
import { type Job, OPERATIONS, type Times } from "../interop/measure.ts";

function cells(route: string, times: Times, guava: Times | undefined): string[] {
  return OPERATIONS.map((operation) => {
    const time = figure(times[operation]);
    if (!guava || guava === times) return time;
    return `${time}, ${againstTarget(guava[operation] / times[operation], route.startsWith("single") ? 1 : 2)}`;
  });
}

export const suite: Suite = {
  title: "The filters of other systems, and Guava on the JVM",
  byDefault: false,
  async run({ full, wanted }) {
    for (const filter of ["GuavaFilter", "RedisBloomFilter", "RedissonFilter"] as const) {
      for (const shape of ["long", "UUID"] as const) {
        const title = `${filter}, a million ${shape}s at 1%`;
        if (!wanted(title)) continue;
        const job: Job = { filter, shape, passes: (filter === "GuavaFilter" ? 8 : 3) * (full ? 3 : 1) };
        const best = isolated<Record<string, Times>>(new URL("../interop/measure.ts", import.meta.url), job);
        printTable(`${title}: nanoseconds per key${best.Guava ? ", and times as fast as Guava" : ""}`, [
          ["", ...OPERATIONS],
          ...Object.entries(best).map(([route, times]) => [route, ...cells(route, times, best.Guava)]),
        ]);
      }
    }
  },
};
