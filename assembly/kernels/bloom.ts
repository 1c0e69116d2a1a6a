import { Chain } from "../bloom/chain";
import { hashOfNumber, hashOfStaged } from "../native";

export { census, merge } from "../bloom/blocks";
export { measureStrings } from "../keys";
export { checksum, hashIntegers, hashKeys, seedHash } from "../native";

export function applyNumber(chain: Chain, op: i32, key: f64): i32 {
  return chain.apply(op, hashOfNumber(chain, key));
}

export function applyStaged(chain: Chain, op: i32, tag: i32): i32 {
  return chain.apply(op, hashOfStaged(chain, tag));
}

export function applyHashes(chain: Chain, op: i32, from: usize, to: usize): usize {
  return chain.applyHashes(op, from, to);
}

export function describeStage(
  chain: Chain,
  table: u32,
  index: u32,
  offset: u32,
  blocks: u32,
  probes: u32,
  room: f64,
): void {
  chain.describe(table, index, offset, blocks, probes, <i64>room);
}
