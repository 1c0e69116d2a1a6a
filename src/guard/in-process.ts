// The coordinator of a guard without Redis, where every write is known at once.

import { Pacer, scanKeys } from "../async/scan.ts";
import { sleep } from "../async/time.ts";
import { BloomFilter } from "../bloom/bloom-filter.ts";
import type { Chain } from "../bloom/chain.ts";
import { checkSettings } from "../bloom/options.ts";
import type { Batch } from "../keys/batch.ts";
import type { Key } from "../keys/key.ts";
import { LocalBuild } from "../redis/shared/local-build.ts";
import { INTENT_PATIENCE } from "../redis/shared/lua/prelude.ts";
import {
  type BuildOptions,
  type Change,
  type Coordinator,
  type FilterStatus,
  INTENT_LIMIT,
  type Intent,
  type Listener,
  type Scan,
} from "./coordinator.ts";
import { keysOf } from "./ids.ts";

/** Automatic builds take at most a twentieth of the time. */
const REST_FACTOR = 19;
const MIN_REST = 1000;
const TURN_POLL = 20;

interface Generation {
  filter: BloomFilter;
  id: string;
  builtAt: number;
  built: number;
  capacity: number;
  added: number;
  deleted: number;
}

/** What has happened since a build opened. */
interface OpenBuild {
  signal: AbortSignal;
  added: Key[];
  deleted: number;
  requested: boolean;
  doubted: boolean;
}

export class InProcessCoordinator implements Coordinator {
  readonly isRemote = false;
  readonly #listener: Listener;
  /** Oldest first. */
  readonly #intents = new Set<{ openedAt: number }>();
  #current: Generation | undefined;
  #open: OpenBuild | undefined;
  #requested = false;
  #doubted = false;
  #restUntil = 0;

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  isFresh(): boolean {
    return true;
  }

  async sync(): Promise<boolean> {
    return true;
  }

  syncNow(): Promise<boolean> {
    return this.sync();
  }

  peek(id: Key): boolean {
    return this.#trustedFilter()?.contains(id) ?? true;
  }

  async contains(id: Key): Promise<boolean | undefined> {
    return this.#trustedFilter()?.contains(id);
  }

  status(): FilterStatus {
    const trusted = this.#trustedFilter() !== undefined;
    const { id, builtAt = 0, built = 0, capacity = 0, added = 0, deleted = 0 } = this.#current ?? {};
    return {
      trusted,
      needsRebuild: this.#requested,
      generation: id,
      age: performance.now() - builtAt,
      outgrown: built + added > capacity,
      built,
      deleted,
      openIntents: this.#intents.size,
    };
  }

  async beginInsert(): Promise<Intent> {
    const record = { openedAt: performance.now() };
    this.#intents.add(record);
    return {
      end: async () => void this.#intents.delete(record),
      abandon: () => {
        record.openedAt = -Infinity;
      },
    };
  }

  async publish({ kind, idents, intent }: Change): Promise<void> {
    if (kind !== "delete") for (const key of keysOf(idents)) this.#add(key);
    for (const { family } of idents) this.#listener.forget(family);
    if (kind === "delete" && this.#current) this.#current.deleted += idents.length;
    if (kind === "delete" && this.#open) this.#open.deleted += idents.length;
    if (intent) await intent.end();
  }

  async add(id: Key): Promise<void> {
    this.#add(id);
  }

  async requestRebuild(distrust: boolean): Promise<void> {
    this.#requested = true;
    this.#doubted ||= distrust;
    if (!this.#open) return;
    this.#open.requested = true;
    this.#open.doubted ||= distrust;
  }

  async rebuild(scan: Scan, options: BuildOptions): Promise<boolean> {
    const { automatic, signal } = options;
    const isTaken = (): boolean => this.#open !== undefined && !this.#open.signal.aborted;
    if (automatic && (isTaken() || performance.now() < this.#restUntil)) return false;
    for (; isTaken(); signal.throwIfAborted()) await sleep(TURN_POLL);

    const started = performance.now();
    const open: OpenBuild = { signal, added: [], deleted: 0, requested: false, doubted: false };
    this.#open = open;
    try {
      const next = await build(scan, options);
      signal.throwIfAborted();
      for (const id of open.added) if (next.filter.add(id)) next.added++;
      next.deleted = open.deleted;
      this.#current?.filter.dispose();
      this.#current = next;
      this.#requested = open.requested;
      this.#doubted = open.doubted;
      return true;
    } finally {
      if (this.#open === open) {
        this.#open = undefined;
        const now = performance.now();
        this.#restUntil = now + Math.max(MIN_REST, signal.aborted ? 0 : REST_FACTOR * (now - started));
      }
    }
  }

  close(): void {
    this.#current?.filter.dispose();
    this.#current = undefined;
  }

  #add(id: Key): void {
    if (this.#current?.filter.add(id)) this.#current.added++;
    this.#open?.added.push(id);
  }

  #trustedFilter(): BloomFilter | undefined {
    for (const intent of this.#intents) {
      const age = performance.now() - intent.openedAt;
      if (age < INTENT_PATIENCE) break;
      if (age < INTENT_LIMIT) return undefined;
      this.#intents.delete(intent);
      void this.requestRebuild(true);
    }
    return this.#doubted ? undefined : this.#current?.filter;
  }
}

async function build(scan: Scan, options: BuildOptions): Promise<Generation> {
  const { errorRate, seed, capacity, signal, onProgress } = options;
  const local = new LocalBuild(checkSettings({ errorRate, seed }), capacity, 1);
  const onBatch = (batch: Batch): void => {
    local.add(batch);
    onProgress();
  };
  await scanKeys(scan({ signal }), onBatch, signal);
  const pacer = new Pacer();
  for (const _ of local.finish()) await pacer.rest();
  const filter = new BloomFilter(local.chains[0] as Chain);
  const built = local.count;
  return { filter, id: `${seed}`, builtAt: performance.now(), built, capacity: capacity(built), added: 0, deleted: 0 };
}
