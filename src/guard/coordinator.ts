// What the guards of one name must agree on. It is kept in Redis, or without Redis in this process.

import type { KeyStream } from "../async/scan.ts";
import type { Key } from "../keys/key.ts";
import type { Ident } from "./ids.ts";

/** The guard's own filter, as of the last sync. */
export interface FilterStatus {
  /** Complete, and in no doubt. */
  trusted: boolean;
  needsRebuild: boolean;
  /** Changes with every build. */
  generation: string | undefined;
  /** Milliseconds since it was built. */
  age: number;
  /** It holds more keys than it was sized for. */
  outgrown: boolean;
  /** The keys that the scan gave. */
  built: number;
  deleted: number;
  /** Inserts whose keys may be committed and not yet added. */
  openIntents: number;
}

/** A write still open after this many milliseconds is taken for dead, so that others can end the doubt. */
export const INTENT_LIMIT = 30_000;

/** The record of an insert in progress. */
export interface Intent {
  end(): Promise<void>;
  /** Leaves it to expire, as it would after a crash. */
  abandon(): void;
}

/** A committed write. */
export interface Change {
  /** An insert or update may have made the row, so the id goes into the filter. */
  kind: "insert" | "update" | "delete";
  idents: readonly Ident[];
  intent?: Intent | undefined;
}

export interface BuildOptions {
  /** Gives way to another builder, and to the pause between builds. */
  automatic: boolean;
  errorRate: number;
  seed: number;
  capacity(count: number): number;
  signal: AbortSignal;
  onProgress(): void;
}

/** Lists every id in the database. */
export type Scan = (context: { signal: AbortSignal }) => KeyStream | PromiseLike<KeyStream>;

/** Told of every write before a sync that covers it counts as done. */
export interface Listener {
  /** Forgets every spelling of the id. */
  forget(family: string): void;
  forgetAll(): void;
}

export interface Coordinator {
  /** Whether its calls can fail or hang. */
  readonly isRemote: boolean;
  /** Whether every write that has resolved anywhere is known here. */
  isFresh(now: number): boolean;
  /** Catches up with the writes that resolved before this call. False if that cannot be done. */
  sync(): Promise<boolean>;
  /** `sync`, but also with the writes still in progress. */
  syncNow(): Promise<boolean>;
  /** Why the last sync that failed did. */
  readonly failure?: unknown;
  /** False for a certain "absent", true for "maybe", and undefined when only `contains` can tell. */
  peek(id: Key): boolean | undefined;
  /** Undefined when the filter cannot be trusted or reached. */
  contains(id: Key): Promise<boolean | undefined>;
  status(): FilterStatus | undefined;
  beginInsert(): Promise<Intent>;
  /** Lets others invalidate the rows should this process not. Call the result with whether the change was published. */
  beginChange?(idents: readonly Ident[]): (published: boolean) => void;
  /** Once it resolves, no later read anywhere misses the change. It may be repeated. */
  publish(change: Change): Promise<void>;
  add(id: Key): Promise<void>;
  /** Only a build that starts after this call meets the request. */
  requestRebuild(distrust: boolean): Promise<void>;
  /** False if an automatic build gave way. */
  rebuild(scan: Scan, options: BuildOptions): Promise<boolean>;
  close(): void;
}
