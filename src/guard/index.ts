export { FilterUnavailableError } from "../redis/shared/errors.ts";
export type { RowCodec } from "./cache/shared-row.ts";
export { CacheGuard, type GuardStats, type WarmOptions } from "./cache-guard.ts";
export type { LoadedRows } from "./database/batch-result.ts";
export { type DatabaseFailure, DatabaseUnavailableError, InvalidationError } from "./errors.ts";
export type { GuardCounters, GuardEvent, RebuildReason } from "./monitor.ts";
export type { CallOptions, FallbackContext, ForeignFilter, GuardOptions, IdSource, LoadContext } from "./options.ts";
