// Runs the user's write, then makes every tier forget the row.

import { ignore } from "../async/time.ts";
import type { Key } from "../keys/key.ts";
import { FilterUnavailableError } from "../redis/shared/errors.ts";
import type { Change, Intent } from "./coordinator.ts";
import { messageOf } from "./errors.ts";
import type { Ident } from "./ids.ts";
import type { Awaitable } from "./options.ts";
import { MAX_BACKLOG } from "./outbox.ts";
import type { Parts } from "./parts.ts";

export class Writer<Row, Id extends Key> {
  readonly #parts: Parts<Row, Id>;

  constructor(parts: Parts<Row, Id>) {
    this.#parts = parts;
  }

  /** `identsOf` reads the new ids from what the callback returned. */
  async insert<Result>(write: () => Awaitable<Result>, identsOf: (result: Result) => Ident[]): Promise<Result> {
    const { coordinator, outbox, upkeep } = this.#parts;
    this.#checkRoom();
    let intent: Intent | undefined;
    let outage: unknown;
    try {
      intent = await coordinator.beginInsert();
    } catch (error) {
      this.#allowOffline(error);
      outage = error;
    }
    let result: Result;
    try {
      result = await write();
    } catch (error) {
      // It may have committed all the same. Failed inserts are routine, so the filter stays trusted.
      await this.#giveUp(intent, false);
      throw error;
    }
    let idents: Ident[];
    try {
      idents = identsOf(result);
    } catch (cause) {
      await this.#giveUp(intent, true);
      const message =
        "The write succeeded, but its callback must return the new id, or an iterable of them ([] for none)";
      throw new TypeError(`${message}: ${messageOf(cause)}`, { cause });
    }
    if (intent) await outbox.deliver({ kind: "insert", idents, intent }, result);
    else outbox.keep({ kind: "insert", idents }, outage);
    upkeep?.poke(performance.now());
    return result;
  }

  async change<Result>(kind: Change["kind"], idents: Ident[], write: () => Awaitable<Result>): Promise<Result> {
    const { coordinator, outbox, upkeep, screen } = this.#parts;
    this.#checkRoom();
    const end = coordinator.beginChange?.(idents) ?? ignore;
    let result: Result;
    try {
      result = await write();
    } catch (error) {
      // It may have committed all the same.
      end(
        await outbox.deliver({ kind: "update", idents }, undefined).then(
          () => true,
          () => false,
        ),
      );
      throw error;
    }
    if (kind === "delete") for (const { text } of idents) screen?.deleted?.(text);
    let published = false;
    try {
      await outbox.deliver({ kind, idents }, result);
      published = true;
    } finally {
      end(published);
    }
    upkeep?.poke(performance.now());
    return result;
  }

  #checkRoom(): void {
    if (this.#parts.outbox.size < MAX_BACKLOG) return;
    const message = `The write was not run: those of ${MAX_BACKLOG} ids are still undelivered`;
    throw new FilterUnavailableError(message);
  }

  #allowOffline(cause: unknown): void {
    const { settings, monitor } = this.#parts;
    if (!settings.offlineInserts) {
      const message = `The insert was not run, since other processes could not be told of it: ${messageOf(cause)}`;
      throw new FilterUnavailableError(message, { cause });
    }
    monitor.emit({ type: "offline-insert", error: cause });
  }

  /** Ends an insert whose ids are unknown, so that only a scan can add them. */
  async #giveUp(intent: Intent | undefined, distrust: boolean): Promise<void> {
    const { coordinator, upkeep } = this.#parts;
    try {
      await coordinator.requestRebuild(distrust);
      await intent?.end();
    } catch {
      intent?.abandon();
    }
    upkeep?.check();
  }
}
