// A growing Bloom filter: keys go into the newest stage, and older stages are only read.
import { Hasher, storedHash } from "../hash";
import { FLAGS, NO_ROOM, OP_CONTAINS, STAGE_RECORD_BYTES } from "../layout";
import { fetchAhead, flagContained, stageAdd, stageContains } from "./stage";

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

  @inline apply(op: i32, hash: u64): i32 {
    const olderStages = this.olderStages;
    if (op == OP_CONTAINS) {
      if (olderStages == 0) return <i32>stageContains(this.start, this.blocks, this.probes, hash);
      return <i32>this.anyContains(olderStages + 1, hash);
    }
    if (this.room <= 0) return this.anyContains(olderStages + 1, hash) ? 0 : NO_ROOM;
    if (olderStages != 0 && this.anyContains(olderStages, hash)) return 0;
    const changed = stageAdd(this.start, this.blocks, this.probes, hash);
    this.room -= changed;
    return <i32>(changed != 0);
  }

  /** Returns the index of the first key that found no room, or `to`. */
  applyHashes(op: i32, from: usize, to: usize): usize {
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
