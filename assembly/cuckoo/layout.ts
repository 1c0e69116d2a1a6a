// The contract between the cuckoo kernel and its facade, in constants that both languages compile.

export const COUNTERS_HEAD_BYTES = 32;
export const COUNTER_BYTES = 12;

// Why an add answered NO_ROOM, as an i32 at REPORT.
export const TABLE_FULL = 0;
export const COUNTERS_FULL = 1;
export const COUNT_AT_LIMIT = 2;
