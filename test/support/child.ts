import { execFileSync } from "node:child_process";

/** Runs a module against the built package in a process of its own, and returns the JSON that it prints. */
export function inNewProcess(source, flags = []) {
  const output = execFileSync(process.execPath, [...flags, "--input-type=module", "--eval", source], {
    cwd: new URL("../..", import.meta.url),
    encoding: "utf8",
  });
  return JSON.parse(output);
}
