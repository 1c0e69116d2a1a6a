import { BloomFilter } from "./bloom/bloom-filter.ts";
import { Chain } from "./bloom/chain.ts";
import { bloomKind } from "./bloom/saved.ts";
import { CuckooFilter } from "./cuckoo/cuckoo-filter.ts";
import { cuckooKind } from "./cuckoo/saved.ts";
import { CuckooTable } from "./cuckoo/table.ts";
import { importBytes } from "./format/container.ts";
import { FuseFilter } from "./fuse/fuse-filter.ts";
import { fuseKind } from "./fuse/saved.ts";
import type { FuseTable } from "./fuse/table.ts";

/** Opens the export of any kind of filter. Damaged bytes are a `CorruptFilterError`. */
export function importFilter(bytes: Uint8Array | ArrayBuffer): BloomFilter | CuckooFilter | FuseFilter {
  const state = importBytes<Chain | CuckooTable | FuseTable>([bloomKind, cuckooKind, fuseKind], bytes);
  if (state instanceof Chain) return new BloomFilter(state);
  return state instanceof CuckooTable ? new CuckooFilter(state) : new FuseFilter(state);
}
