// Runs one measurement in a fresh process, so that no library shapes the JIT's view of another.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** Calls the module's exported `measure(job)`. The job and its result travel as JSON. */
export function isolated<Result>(module: URL, job: unknown): Result {
  const child = fileURLToPath(new URL("child.ts", import.meta.url));
  const output = execFileSync(process.execPath, [...process.execArgv, child, module.href, JSON.stringify(job)], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  return JSON.parse(output);
}
