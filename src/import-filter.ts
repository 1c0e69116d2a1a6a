import { BloomFilter } from "./bloom/bloom-filter.ts";
import { bloomKind } from "./bloom/saved.ts";
import { importBytes } from "./format/container.ts";

/** Opens the export of any kind of filter. Damaged bytes are a `CorruptFilterError`. */
export function importFilter(bytes: Uint8Array | ArrayBuffer): BloomFilter {
  return new BloomFilter(importBytes([bloomKind], bytes));
}
