export { BloomFilter, type BloomInfo, type BloomPlan } from "./bloom/bloom-filter.ts";
export type { BloomOptions } from "./bloom/options.ts";
export { CorruptFilterError, FilterFullError, IncompatibleFilterError } from "./errors.ts";
export type { Filter, FilterInfo, WritableFilter } from "./filter.ts";
export { importFilter } from "./import-filter.ts";
export type { Batch } from "./keys/batch.ts";
export type { Key } from "./keys/key.ts";
export { LineSplitter } from "./keys/line-splitter.ts";
export { type Lines, lines } from "./keys/lines.ts";
