import { Bench } from "tinybench";

/**
 * Nanoseconds per operation in the fastest of `passes` runs, after one to warm up.
 * The fastest is the one least disturbed by the rest of the machine.
 */
export function bestTime(operations: number, passes: number, pass: () => void, beforeEach?: () => void): number {
  const bench = new Bench({ iterations: passes, time: 0, warmupIterations: 1, warmupTime: 0, throws: true });
  // Without `async: false`, tinybench calls the function once more to find out.
  bench.add("pass", pass, { async: false, ...(beforeEach && { beforeEach }) });
  const result = bench.runSync()[0]?.result;
  if (result?.state !== "completed") throw new Error("The benchmark did not complete");
  return (result.latency.min * 1e6) / operations;
}
