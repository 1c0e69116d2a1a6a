// A binary fuse filter (Graf and Lemire, 2022): a key has one cell in each of three consecutive
// segments, and the XOR of the three is its fingerprint.
import { GOLDEN, Hasher, mix, storedHash } from "../hash";
import { FLAGS, HEAD_BYTES } from "../layout";
import { bitsAt, reduce } from "../packed";

/** The filter's head. */
@unmanaged
export class FuseTable extends Hasher {
  /** Changes every key's cells, for another attempt at building. */
  salt: u64;
  /** The cells that can be a key's first: all but the last two segments. Zero in an empty filter. */
  firstCells: u32;
  /** A power of two. */
  segmentCells: u32;
  width: u32;

  @inline get table(): usize {
    return changetype<usize>(this) + HEAD_BYTES;
  }

  @inline get cells(): u32 {
    return this.firstCells + 2 * this.segmentCells;
  }

  /** Picks a key's cells. Most filters build at once and get the fast form; only a retry must mix anew. */
  @inline spread(hash: u64): u64 {
    return this.salt == 0 ? hash * GOLDEN : mix(hash + this.salt);
  }

  @inline firstCell(spread: u64): u32 {
    return reduce(spread, this.firstCells);
  }

  @inline secondCell(first: u32, spread: u64): u32 {
    return (first + this.segmentCells) ^ (<u32>(spread >> 18) & (this.segmentCells - 1));
  }

  @inline thirdCell(first: u32, spread: u64): u32 {
    return (first + 2 * this.segmentCells) ^ (<u32>spread & (this.segmentCells - 1));
  }

  /** The XOR of the key's cells and its fingerprint, which is zero for a key of the filter. */
  @inline residue(hash: u64): u64 {
    const spread = this.spread(hash);
    const first = this.firstCell(spread);
    const width = <u64>this.width;
    const cells =
      bitsAt(this.table, width * first) ^
      bitsAt(this.table, width * this.secondCell(first, spread)) ^
      bitsAt(this.table, width * this.thirdCell(first, spread));
    return ((cells << (64 - width)) ^ hash) >> (64 - width);
  }

  @inline contains(hash: u64): bool {
    return this.firstCells != 0 && this.residue(hash) == 0;
  }

  flagContained(from: usize, to: usize): void {
    for (let index = from; index < to; index++) store<u8>(index, <u8>this.contains(storedHash(index)), FLAGS);
  }
}
