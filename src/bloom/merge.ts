import { HEAD_BYTES, TEXT, TEXT_BYTES } from "../../assembly/layout.ts";
import type { Engine, FilterExports } from "../engine.ts";
import { IncompatibleFilterError } from "../errors.ts";
import type { Chain } from "./chain.ts";
import { LANES, type Stage } from "./sizing.ts";

export function refuseMerge(cause: string): never {
  throw new IncompatibleFilterError(
    `Cannot merge the filters: ${cause}. Give every part the same options, with a capacity for the keys of all parts`,
  );
}

function checkAlike<Fields extends object>(ours: Fields, theirs: Fields): void {
  for (const name in ours) {
    if (ours[name] !== theirs[name]) refuseMerge(`${name} is ${ours[name]} in one and ${theirs[name]} in the other`);
  }
}

export interface MergeExports extends FilterExports {
  merge(target: number, source: number, length: number, intersect: boolean): void;
}

/** Merges whole vectors into the bits after the engine's head. They may be in another memory, so they pass through TEXT. */
export function mergeInto({ exports, region }: Engine<MergeExports>, source: Uint8Array, intersect: boolean): void {
  for (let at = 0; at < source.length; at += TEXT_BYTES) {
    const piece = source.subarray(at, at + TEXT_BYTES);
    region.arena.text.set(piece);
    exports.merge(region.start + HEAD_BYTES + at, TEXT, piece.length, intersect);
  }
}

export function merged(first: Chain, second: Chain, intersect: boolean): Chain {
  const [larger, smaller] = first.stages.length < second.stages.length ? [second, first] : [first, second];
  checkAlike(larger.settings, smaller.settings);
  for (const [index, stage] of smaller.stages.entries()) checkAlike(larger.stages[index] as Stage, stage);
  // A key can be in different stages of the two, and would be in neither of the result.
  if (intersect && larger.stages.length > 1) refuseMerge("one has grown, so their intersection could lose keys");

  const source = smaller.payload;
  const result = larger.copy();
  mergeInto(result.engine, source, intersect);

  let setBits = 0;
  for (const [index, { limit, probes }] of result.stages.entries()) {
    ({ setBits } = result.census(index));
    if (!intersect && setBits >= limit + LANES * probes) {
      result.engine.dispose();
      refuseMerge("together they hold more keys than they were sized for");
    }
  }
  result.describe(setBits);
  return result;
}
