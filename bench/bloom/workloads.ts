import type { KeyShape } from "../harness/keys.ts";

export interface Workload {
  title: string;
  shape: KeyShape;
  /** How the keys are handed over. A library without that route is called key by key. */
  route: "call" | "array" | "Uint32Array" | "lines";
  capacity: number;
  /** Our throughput over that of `bloomfilter`, for add and hit. */
  target: number;
  missTarget?: number;
}

const MILLION: Omit<Workload, "capacity">[] = [
  { title: "One call, integer", shape: "integer", route: "call", target: 6 },
  { title: "One call, user:123456", shape: "short", route: "call", target: 2 },
  { title: "One call, UUID", shape: "uuid", route: "call", target: 2 },
  { title: "One call, 80-byte URL", shape: "url", route: "call", target: 2.5 },
  { title: "Batch, Uint32Array", shape: "integer", route: "Uint32Array", target: 15 },
  { title: "Batch, array of UUIDs", shape: "uuid", route: "array", target: 3 },
  { title: "lines(bytes) of UUIDs", shape: "uuid", route: "lines", target: 8 },
];

const HUNDRED_MILLION: Omit<Workload, "capacity">[] = [
  { title: "One call, integer", shape: "integer", route: "call", target: 3, missTarget: 1.7 },
  { title: "One call, user:123456", shape: "short", route: "call", target: 1.2 },
  { title: "One call, UUID", shape: "uuid", route: "call", target: 1.2 },
  { title: "Batch, Uint32Array", shape: "integer", route: "Uint32Array", target: 6, missTarget: 3 },
  { title: "Batch, array of UUIDs", shape: "uuid", route: "array", target: 4 },
];

export const WORKLOADS: Workload[] = [
  ...MILLION.map((row) => ({ ...row, title: `${row.title}; 1 million keys`, capacity: 1e6 })),
  ...HUNDRED_MILLION.map((row) => ({ ...row, title: `${row.title}; filter of 100 million`, capacity: 1e8 })),
];
