// A growing Bloom filter: keys go into the newest stage, and older stages are only read.
import { Hasher, storedHash } from "../hash";
import { FLAGS, NO_ROOM, OP_CONTAINS, REPORT, STAGE_RECORD_BYTES } from "../layout";
import { blockOf, choicesOf, missingBits, nextProbe, setBits } from "./block";
import { addPlain, CACHED_BLOCKS, containsPlain, fetchAhead, flagContained, stageAdd, stageContains } from "./stage";

/** Offsets count from the head, so that a filter can move. */
@unmanaged
class StageRecord {
  offset: u32;
  blocks: u32;
  probes: u32;
}

/** The filter's head. The newest stage is described in it, so one cache line serves a lookup. */
@unmanaged
export class Chain extends Hasher {
  /** Bits that may still be set in the newest stage before it passes its error budget. */
  room: i64;
  offset: u32;
  blocks: u32;
  probes: u32;
  olderStages: u32;
  /** The offset of the stage records, oldest first. */
  table: u32;

  @inline get start(): usize {
    return changetype<usize>(this) + this.offset;
  }

  @inline stage(index: u32): StageRecord {
    return changetype<StageRecord>(changetype<usize>(this) + this.table + index * STAGE_RECORD_BYTES);
  }

  /** Makes this the newest stage. Call it for every stage, oldest first. */
  describe(table: u32, index: u32, offset: u32, blocks: u32, probes: u32, room: i64): void {
    assert(blocks > 0 && probes > 0, "empty stage");
    this.table = table;
    this.olderStages = index;
    this.room = room;
    const record = this.stage(index);
    record.offset = this.offset = offset;
    record.blocks = this.blocks = blocks;
    record.probes = this.probes = probes;
  }

  /** Looks in the first `stages` stages, the newest and largest first. */
  anyContains(stages: u32, hash: u64): bool {
    while (stages > 0) {
      const stage = this.stage(--stages);
      if (stageContains(changetype<usize>(this) + stage.offset, stage.blocks, stage.probes, hash)) return true;
    }
    return false;
  }

  /** One stage of one probe is the common case, and gets paths with no inner loop and no call. */
  @inline private get isPlain(): bool {
    return this.olderStages + this.probes == 1;
  }

  @inline apply(op: i32, hash: u64): i32 {
    if (this.isPlain) {
      const block = blockOf(this.start, this.blocks, hash);
      if (op == OP_CONTAINS) return <i32>!v128.any_true(missingBits(block, choicesOf(hash)));
      if (this.room > 0) return this.spend(setBits(block, choicesOf(hash)));
    }
    return op == OP_CONTAINS ? <i32>this.anyContains(this.olderStages + 1, hash) : this.add(hash);
  }

  /** Starts an add's cache misses all at once, as fetchAhead does for a chunk. Lookups measured no faster for it. */
  @inline private fetchFromStages(hash: u64): void {
    let sum: u32 = 0;
    for (let index = this.olderStages; index > 0; index--) {
      const stage = this.stage(index);
      sum += load<u32>(blockOf(changetype<usize>(this) + stage.offset, stage.blocks, hash));
    }
    store<u32>(REPORT, sum + load<u32>(blockOf(this.start, this.blocks, nextProbe(hash))));
  }

  @inline private spend(bits: u32): i32 {
    this.room -= bits;
    return <i32>(bits != 0);
  }

  private add(hash: u64): i32 {
    if (this.blocks > CACHED_BLOCKS) this.fetchFromStages(hash);
    const full = this.room <= 0;
    if (this.anyContains(this.olderStages + <u32>full, hash)) return 0;
    return full ? NO_ROOM : this.spend(stageAdd(this.start, this.blocks, this.probes, hash));
  }

  /** Returns the index of the first key that found no room, or `to`. */
  applyHashes(op: i32, from: usize, to: usize): usize {
    if (this.isPlain && (op == OP_CONTAINS || this.room > 8 * <i64>(to - from))) {
      fetchAhead(this.start, this.blocks, 1, from, to);
      if (op == OP_CONTAINS) containsPlain(this.start, this.blocks, from, to);
      else this.room -= addPlain(this.start, this.blocks, from, to);
      return to;
    }
    memory.fill(<usize>FLAGS + from, 0, to - from);
    for (let index = this.olderStages + <u32>(op == OP_CONTAINS); index > 0; ) {
      const stage = this.stage(--index);
      flagContained(changetype<usize>(this) + stage.offset, stage.blocks, stage.probes, from, to);
    }
    return op == OP_CONTAINS ? to : this.addUnflagged(from, to);
  }

  private addUnflagged(from: usize, to: usize): usize {
    const start = this.start;
    const blocks = this.blocks;
    const probes = this.probes;
    fetchAhead(start, blocks, probes, from, to);
    let room = this.room;
    let index = from;
    for (; index < to && room > 0; index++) {
      const changed = load<u8>(index, FLAGS) ? 0 : stageAdd(start, blocks, probes, storedHash(index));
      store<u8>(index, <u8>(changed != 0), FLAGS);
      room -= changed;
    }
    this.room = room;
    // A full filter still takes the keys that it holds already.
    for (; index < to && this.anyContains(this.olderStages + 1, storedHash(index)); index++) {
      store<u8>(index, 0, FLAGS);
    }
    return index;
  }
}
