import * as core from "bloomery";
import * as guard from "bloomery/guard";
import * as interop from "bloomery/interop";
import saved from "./saved.js";
import { scenario } from "./scenario.js";

// Made while the module loads, which edge runtimes treat differently from a request.
const recent = new core.WindowFilter({ window: 3_600_000, capacity: 10 });
recent.add("early");
const early = [recent, ...[core.BloomFilter, core.CuckooFilter, core.FuseFilter].map((Kind) => Kind.from(["early"]))];

export async function run() {
  const lost = early.find((filter) => !filter.contains("early"));
  if (lost) throw new Error(`The ${lost.info().kind} filter made at module level lost its key`);
  return scenario({ core, interop, guard }, saved);
}
