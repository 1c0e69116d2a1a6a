// The coordinator of guards that share a Redis, on the protocol of the shared filter.

import { Batcher } from "../../async/batcher.ts";
import type { Key } from "../../keys/key.ts";
import { Connection, type RedisClient } from "../../redis/connection.ts";
import { Channel } from "../../redis/shared/channel.ts";
import { HeldKeys } from "../../redis/shared/held-keys.ts";
import { beginIntent, distrust, requestRebuild } from "../../redis/shared/intents.ts";
import { baseKey } from "../../redis/shared/names.ts";
import { rebuild } from "../../redis/shared/rebuild.ts";
import { Shard } from "../../redis/shared/shard.ts";
import { graceOf } from "../cache/expiry.ts";
import type { BuildOptions, Change, Coordinator, FilterStatus, Intent, Listener, Scan } from "../coordinator.ts";
import { type Ident, identOf, idOf, keysOf } from "../ids.ts";
import type { Monitor } from "../monitor.ts";
import { Remote } from "../remote.ts";
import type { Settings } from "../settings.ts";
import { Journal } from "./journal.ts";
import { decodeMessage, inMessages } from "./row-format.ts";
import { RowStore } from "./row-store.ts";
import { shareIntent } from "./shared-intent.ts";

const IDS_PER_STEP = 1000;
const WRITES_PER_CALL = 500;

interface RedisParts {
  channel: Channel;
  shard: Shard;
  store: Pick<RowStore<unknown>, "remove">;
  remote: Remote;
  journal: Journal;
  /** How long `rebuild` waits for another builder. */
  scanTimeout: number;
}

class RedisCoordinator implements Coordinator {
  readonly isRemote = true;
  readonly #channel: Channel;
  readonly #parts: RedisParts;
  // Writes of one turn share each step.
  readonly #intents = new Batcher<undefined, Intent>(WRITES_PER_CALL, async ({ length }) =>
    shareIntent(await beginIntent(this.#channel), length),
  );
  readonly #announcements = new Batcher<Change, undefined>(WRITES_PER_CALL, (changes) => this.#announce(changes));
  readonly #settlings = new Batcher<undefined, undefined>(Infinity, () => this.#channel.settle().then(() => []));
  #status: FilterStatus | undefined;
  #statusOf: unknown;

  constructor(parts: RedisParts) {
    this.#channel = parts.channel;
    this.#parts = parts;
  }

  isFresh(now: number): boolean {
    return this.#channel.isFresh(now);
  }

  async sync(): Promise<boolean> {
    return (await this.#parts.remote.attempt(() => this.#channel.fresh())) !== undefined;
  }

  async syncNow(): Promise<boolean> {
    return (await this.#parts.remote.force(() => this.#channel.sync())) !== undefined;
  }

  get failure(): unknown {
    return this.#parts.remote.error;
  }

  peek(id: Key): boolean | undefined {
    return this.#parts.shard.peek(id);
  }

  async contains(id: Key): Promise<boolean | undefined> {
    const { remote, shard } = this.#parts;
    return remote.breaker.isOpen ? undefined : shard.contains(id).catch(() => undefined);
  }

  status(): FilterStatus | undefined {
    // Every local miss asks, and only a sync changes the answer.
    if (this.#statusOf !== this.#channel.state) {
      const status = this.#parts.shard.status();
      this.#status = status && { ...status, outgrown: status.stages > 1 };
      this.#statusOf = this.#channel.state;
    }
    return this.#status;
  }

  beginInsert(): Promise<Intent> {
    return this.#intents.add(undefined);
  }

  beginChange(idents: readonly Ident[]): (published: boolean) => void {
    return this.#parts.journal.note(idents);
  }

  async publish({ kind, idents, intent }: Change): Promise<void> {
    for (let at = 0; at < idents.length; at += IDS_PER_STEP) {
      const step = idents.slice(at, at + IDS_PER_STEP);
      await this.#parts.store.remove(step);
      // Only now, or a process could forget its row and then read the old one from Redis.
      await this.#announcements.add({ kind, idents: step });
    }
    await intent?.end();
    await this.#settlings.add(undefined);
  }

  async add(id: Key): Promise<void> {
    await this.#parts.shard.add(new HeldKeys([id]));
  }

  async requestRebuild(doubt: boolean): Promise<void> {
    await (doubt ? distrust(this.#channel) : requestRebuild(this.#channel));
    await this.#channel.settle();
  }

  rebuild(scan: Scan, options: BuildOptions): Promise<boolean> {
    const { shard, scanTimeout } = this.#parts;
    return rebuild([shard], scan, { ...options, wait: scanTimeout });
  }

  close(): void {
    this.#parts.shard.close();
    this.#channel.close();
  }

  async #announce(changes: Change[]): Promise<undefined[]> {
    const all = changes.flatMap(({ idents }) => idents);
    const present = changes.flatMap(({ kind, idents }) => (kind === "delete" ? [] : idents));
    const deleted = all.length - present.length;
    await Promise.all([
      present.length > 0 && this.#parts.shard.add(new HeldKeys(keysOf(present))),
      ...Array.from(inMessages(all), (message, at) => this.#channel.announce(message, at === 0 ? deleted : 0)),
    ]);
    return [];
  }
}

export function connectRedis<Row, Id extends Key>(
  client: RedisClient,
  settings: Settings<Row, Id>,
  listener: Listener,
  monitor: Monitor,
): { coordinator: Coordinator; store: RowStore<Row>; redis: Remote } {
  const { name, window, keys, redisTimeout, scanTimeout, familyOf } = settings;
  const connection = new Connection(client, redisTimeout);
  const remote = new Remote("redis", monitor);
  const base = baseKey("guard", name);
  const channel = new Channel(connection, base, { window, recreate: true });
  channel.onMessage = (bytes) => {
    for (const text of decodeMessage(bytes)) listener.forget(familyOf(text));
  };
  channel.onReset = () => listener.forgetAll();
  // A guard without keys needs no copy, but its inserts must reach the filter of those with.
  const shard = new Shard(channel, { replica: keys !== undefined, guarded: true });
  const store = new RowStore(connection, settings, remote);
  const journal = new Journal(connection, remote, base, settings.ttl + graceOf(settings));
  const coordinator = new RedisCoordinator({ channel, shard, store, remote, journal, scanTimeout });
  const invalidate = (texts: string[]): Promise<void> =>
    coordinator.publish({ kind: "update", idents: texts.map((text) => identOf(idOf(text), familyOf)) });
  channel.onSync = () => {
    // Traffic also starts syncs in the background, and any that succeeds shows that Redis is back.
    remote.breaker.succeed();
    const search = journal.adoptOrphans(invalidate);
    if (search) monitor.keepAlive(search);
  };
  return { coordinator, store, redis: remote };
}
