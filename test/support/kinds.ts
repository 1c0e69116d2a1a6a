import { BloomFilter, CuckooFilter, FuseFilter } from "../../src/index.ts";

/**
 * The kinds that the contract suite runs over.
 * `build(keys, options)` gives a filter of those keys, and `create(options)` an empty one where the kind takes adds.
 */
export const KINDS = [
  {
    name: "bloom",
    Class: BloomFilter,
    create: (options) => new BloomFilter(options),
    build: (keys, options) => BloomFilter.from(keys, options),
  },
  {
    name: "cuckoo",
    Class: CuckooFilter,
    create: (options) => new CuckooFilter(options),
    build: (keys, options) => CuckooFilter.from(keys, options),
  },
  { name: "fuse", Class: FuseFilter, build: (keys, options) => FuseFilter.from(keys, options) },
];
