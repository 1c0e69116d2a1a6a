// The classic Bloom filter under all three systems. H is a Head that says where a key's bits are.
import { FLAGS, NO_ROOM, OP_CONTAINS, TAG_INT64, TAGS, TEXT } from "../layout";
import { firstHash, firstRefused, Link, secondHash } from "./head";

/** The u32 indexes of the keys still in question. Once they are hashed, their tags are free. */
const CANDIDATES = TAGS;

/** Bits lie as the system stores them, so that import and export are plain copies. */
@inline function bitOf<H>(head: H, modulus: u64, first: u64, second: u64, probe: u32): u64 {
  return (head.position(first, second, probe) % modulus) ^ head.bitOrder;
}

@inline function bitAt(start: usize, bit: u64): u32 {
  return (<u32>load<u8>(start + <usize>(bit >> 3)) >> (<u32>bit & 7)) & 1;
}

@inline function linkContains<H>(head: H, link: Link, first: u64, second: u64): bool {
  const start = changetype<usize>(head) + link.offset;
  const modulus = link.modulus;
  const hashes = link.hashes;
  let probe: u32 = 0;
  do {
    if (!bitAt(start, bitOf<H>(head, modulus, first, second, probe))) return false;
  } while (++probe < hashes);
  return true;
}

/** Looks in the first `links` links, the newest and largest first. */
function anyContains<H>(head: H, links: u32, index: usize): bool {
  while (links > 0) {
    if (linkContains<H>(head, head.link(--links), firstHash(index), secondHash(index))) return true;
  }
  return false;
}

/** Sets a key's bits in the newest link. 1 if any was clear. */
@inline function setBits<H>(head: H, index: usize): u32 {
  const start = changetype<usize>(head) + head.offset;
  const modulus = head.modulus;
  const hashes = head.hashes;
  const first = firstHash(index);
  const second = secondHash(index);
  let changed: u32 = 0;
  let probe: u32 = 0;
  do {
    const bit = bitOf<H>(head, modulus, first, second, probe);
    const at = start + <usize>(bit >> 3);
    const mask = (<u32>1) << (<u32>bit & 7);
    const old = <u32>load<u8>(at);
    store<u8>(at, old | mask);
    changed |= mask & ~old;
  } while (++probe < hashes);
  return <u32>(changed != 0);
}

/**
 * Raises the flag of each key that the link holds. It tries one probe of all keys at a time and
 * keeps those that pass: no branch depends on a bit, and the cache misses overlap.
 */
function flagContained<H>(head: H, link: Link, from: usize, to: usize): void {
  const start = changetype<usize>(head) + link.offset;
  const modulus = link.modulus;
  let end: usize = 0;
  for (let index = from; index < to; index++) {
    store<u32>(end, index, CANDIDATES);
    end += <usize>(load<u8>(index, FLAGS) == 0) << 2;
  }
  for (let probe: u32 = 0; probe < link.hashes && end > 0; probe++) {
    let kept: usize = 0;
    for (let at: usize = 0; at < end; at += 4) {
      const index = <usize>load<u32>(at, CANDIDATES);
      store<u32>(kept, index, CANDIDATES);
      kept += bitAt(start, bitOf<H>(head, modulus, firstHash(index), secondHash(index), probe)) << 2;
    }
    end = kept;
  }
  for (let at: usize = 0; at < end; at += 4) store<u8>(load<u32>(at, CANDIDATES), 1, FLAGS);
}

/** Answers NO_ROOM for a refused key as well. `tag` is as in ../native.ts. */
@inline export function applyOne<H>(head: H, op: i32, tag: i32, low: u32, high: u32): i32 {
  if (tag < 0) {
    head.storeInteger(0, (<u64>high << 32) | low, tag == TAG_INT64);
  } else {
    store<i32>(TAGS, tag);
    head.storeText(0, TEXT, tag);
  }
  if (head.canRefuse && <i64>secondHash(0) < 0) return NO_ROOM;
  if (head.olderLinks > 0 && anyContains<H>(head, head.olderLinks, 0)) return <i32>(op == OP_CONTAINS);
  if (op == OP_CONTAINS) return <i32>linkContains<H>(head, head, firstHash(0), secondHash(0));
  if (head.room <= 0) return NO_ROOM;
  const added = setBits<H>(head, 0);
  head.room -= added;
  return added;
}

/** Answers in FLAGS. Returns the index of the first key that was refused or found no room, or `to`. */
@inline export function applyStored<H>(head: H, op: i32, from: usize, to: usize): usize {
  if (head.canRefuse) to = firstRefused(from, to);
  memory.fill(<usize>FLAGS + from, 0, to - from);
  for (let links = head.olderLinks + <u32>(op == OP_CONTAINS); links > 0; ) {
    flagContained<H>(head, head.link(--links), from, to);
  }
  if (op == OP_CONTAINS) return to;

  let room = head.room;
  let index = from;
  for (; index < to && room > 0; index++) {
    const added = load<u8>(index, FLAGS) ? 0 : setBits<H>(head, index);
    store<u8>(index, added, FLAGS);
    room -= added;
  }
  head.room = room;
  // A full filter still takes the keys that it holds already.
  for (; index < to && anyContains<H>(head, head.olderLinks + 1, index); index++) store<u8>(index, 0, FLAGS);
  return index;
}

export function countBits(start: usize, length: usize): f64 {
  const end = start + length;
  let count: u64 = 0;
  for (; end - start >= 8; start += 8) count += popcnt(load<u64>(start));
  for (; start < end; start++) count += popcnt(<u32>load<u8>(start));
  return <f64>count;
}
