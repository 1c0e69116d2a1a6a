import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Suite } from "../harness/suite.ts";
import { figure, printTable } from "../harness/table.ts";

const RUNS = 21;

/** A project that has the built package and an empty one installed. */
function makeProject(): string {
  const dir = mkdtempSync(join(tmpdir(), "bloomery-startup-"));
  for (const name of ["dist", "package.json"])
    cpSync(name, join(dir, "node_modules/bloomery", name), { recursive: true });
  mkdirSync(join(dir, "node_modules/empty"));
  writeFileSync(join(dir, "node_modules/empty/package.json"), '{ "type": "module", "exports": "./index.js" }');
  writeFileSync(join(dir, "node_modules/empty/index.js"), "");
  writeFileSync(
    join(dir, "main.mjs"),
    `const start = performance.now();
    const { BloomFilter } = await import(process.argv[2]);
    const imported = performance.now();
    if (BloomFilter) new BloomFilter().add("key");
    const used = performance.now();
    console.log(JSON.stringify([imported - start, used - start]));`,
  );
  return dir;
}

export const suite: Suite = {
  title: "Import and the first add, in a new process",
  byDefault: false,
  async run() {
    const cwd = makeProject();
    const node = process.env.OTHER_NODE ?? process.execPath;
    const time = (name: string): number[] => JSON.parse(`${execFileSync(node, ["main.mjs", name], { cwd })}`);
    const runs = Array.from({ length: RUNS }, () => [...time("empty"), ...time("bloomery")]);
    rmSync(cwd, { recursive: true });
    const row = (label: string, rank: number): string[] => {
      const at = (column: number): number => runs.map((run) => run[column] ?? 0).sort((a, b) => a - b)[rank] ?? 0;
      return [label, ...[at(1), at(2), at(3), at(3) - at(1)].map(figure)];
    };
    printTable(`Milliseconds in Node ${`${execFileSync(node, ["--version"])}`.trim()}, over ${RUNS} runs`, [
      ["Run", "Empty module", "Import", "Import and first add", "More than empty"],
      row("Best", 0),
      row("Median", RUNS >> 1),
    ]);
  },
};
