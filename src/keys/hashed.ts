import { HASHES, HEAD_BYTES } from "../../assembly/layout.ts";
import type { Kernel } from "../memory/kernel.ts";
import { Region } from "../memory/region.ts";
import { type Batch, feedBatch, KeySource } from "./batch.ts";
import type { HashExports, HashSink } from "./hashing.ts";

/** The exports of a kernel that uses our own hash; see assembly/native.ts. */
export interface SeededExports extends HashExports {
  seedHash(head: number, seed: number): void;
}

/** A batch read once and kept as eight bytes per key. Only filters of the same seed can take it. */
export class HashedKeys extends KeySource {
  /** Little-endian u64 hashes, in order, at most CHUNK_KEYS in each. */
  readonly chunks: Uint8Array[] = [];
  size = 0;

  constructor(kernel: Kernel<SeededExports>, seed: number, keys: Batch) {
    super();
    const region = new Region(HEAD_BYTES);
    const exports = region.arena.exportsOf(kernel);
    exports.seedHash(region.start, seed);
    const take = (count: number): void => {
      this.chunks.push(region.arena.bytes.slice(HASHES, HASHES + 8 * count));
      this.size += count;
    };
    feedBatch({ kernel, region, exports, take }, keys);
    region.free();
  }

  feed(sink: HashSink): void {
    for (const chunk of this.chunks) {
      sink.region.arena.bytes.set(chunk, HASHES);
      sink.take(chunk.length / 8);
    }
  }
}
