import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BLOOMERY, type Run, timed } from "../cli/timed.ts";
import { makeKeys } from "../harness/keys.ts";
import type { Suite } from "../harness/suite.ts";
import { againstTarget, figure, printTable } from "../harness/table.ts";

const COMMANDS = {
  "wc -l": "wc -l keys",
  build: `${BLOOMERY} build keys -o filter`,
  "query, all present": `${BLOOMERY} query filter keys > /dev/null`,
  dedupe: `${BLOOMERY} dedupe keys > /dev/null`,
  "sort -u": "sort -u keys > /dev/null",
  awk: "awk '!s[$0]++' keys > /dev/null",
};

type Name = keyof typeof COMMANDS;

/** Lines of 40 bytes, of which the last fifth repeat earlier ones. */
function writeKeys(path: string, count: number): void {
  for (let from = 0; from < count; from += 1e5) {
    appendFileSync(path, `id:${makeKeys("uuid", from % (0.8 * count), 1e5).join("\nid:")}\n`);
  }
}

function measure(count: number, passes: number, names: Name[]): Map<Name, Run> {
  const folder = mkdtempSync(join(tmpdir(), "bloomery-bench-"));
  const best = new Map<Name, Run>();
  try {
    writeKeys(join(folder, "keys"), count);
    for (let pass = 0; pass < passes; pass++) {
      // awk takes half a minute, so it runs once.
      for (const name of pass === 0 ? names : names.filter((name) => name !== "awk")) {
        const run = timed(COMMANDS[name], folder);
        if (run.seconds < (best.get(name)?.seconds ?? Infinity)) best.set(name, run);
      }
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  return best;
}

export const suite: Suite = {
  title: "The command beside wc, sort and awk (needs GNU time)",
  byDefault: false,
  async run({ full }) {
    const names = Object.keys(COMMANDS) as Name[];
    for (const count of full ? [1e6, 1e7, 1e8] : [1e6, 1e7]) {
      // The other two would need tens of gigabytes for the largest file.
      const runs = count > 1e7 ? measure(count, 1, names.slice(0, -2)) : measure(count, 4, names);
      const seconds = (name: Name): number => runs.get(name)?.seconds ?? NaN;
      const over = (name: Name, target: number): string =>
        againstTarget(seconds(name) / seconds("dedupe"), count === 1e7 ? target : 0);
      printTable(`${figure(count)} lines`, [
        ["Command", "Seconds", "Million lines a second", "Peak MB", "Time over dedupe's"],
        ...[...runs].map(([name, run]) => [
          name,
          ...[run.seconds, count / run.seconds / 1e6, run.megabytes].map(figure),
          name === "awk" ? over(name, 5) : name === "sort -u" ? over(name, 2) : "",
        ]),
      ]);
    }
  },
};
