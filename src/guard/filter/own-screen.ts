// The guard's own filter, and what follows when the database proves it wrong.
import { LRUCache } from "lru-cache";
import { ignore } from "../../async/time.ts";
import type { Coordinator } from "../coordinator.ts";
import type { Ident } from "../ids.ts";
import type { Monitor } from "../monitor.ts";
import { isOwnInsert } from "./own-insert.ts";
import type { Screen } from "./screen.ts";

const MAX_EXCEPTIONS = 1000;
/** After this many scans in a row that yielded none of the rows found, a find no longer switches the filter off. */
const MAX_FRUITLESS_SCANS = 3;
/** An inquiry that takes longer has died with its request. */
const INQUIRY_LIMIT = 5000;

export class OwnScreen implements Screen {
  readonly #coordinator: Coordinator;
  readonly #monitor: Monitor;
  readonly #onRequest: () => void;
  /** Ids that always pass, because the database had a row for them. */
  readonly #exceptions = new LRUCache<string, Ident>({ max: MAX_EXCEPTIONS });
  /** Exceptions that the next scan should yield. */
  #suspects: Ident[] = [];
  #suspectedIn: string | undefined;
  #fruitlessScans = 0;
  #inquiries = 0;
  #doubtUntil = 0;

  /** `onRequest` is called once a rebuild has been asked for. */
  constructor(coordinator: Coordinator, monitor: Monitor, onRequest: () => void) {
    this.#coordinator = coordinator;
    this.#monitor = monitor;
    this.#onRequest = onRequest;
  }

  get isTrusted(): boolean {
    return !this.#inDoubt && this.#coordinator.status()?.trusted === true;
  }

  peek({ id, text }: Ident): boolean | undefined {
    return this.#inDoubt || this.#exceptions.get(text) !== undefined || this.#coordinator.peek(id);
  }

  check(idents: readonly Ident[]): Promise<(boolean | undefined)[]> {
    return Promise.all(idents.map(({ id }) => this.#coordinator.contains(id)));
  }

  async found(ident: Ident): Promise<void> {
    const coordinator = this.#coordinator;
    const distrust = this.#fruitlessScans < MAX_FRUITLESS_SCANS;
    this.#exceptions.set(ident.text, ident);
    this.#inquiries++;
    if (distrust) this.#doubtUntil = performance.now() + INQUIRY_LIMIT;
    const generation = coordinator.status()?.generation;
    const own = await isOwnInsert(coordinator, () => coordinator.contains(ident.id));
    if (!own) {
      // If Redis does not take these, the exception still holds here, and other processes run their own audits.
      await coordinator.add(ident.id).catch(ignore);
      await coordinator.requestRebuild(distrust).catch(ignore);
      await coordinator.syncNow();
      this.#onRequest();
    }
    if (own === false) {
      if (this.#suspects.length < MAX_EXCEPTIONS) this.#suspects.push(ident);
      this.#suspectedIn = generation;
      this.#monitor.counters.unguardedRows++;
      this.#monitor.emit({ type: "unguarded-row", id: ident.id });
    } else if (own) this.#exceptions.delete(ident.text);
    if (--this.#inquiries === 0) this.#doubtUntil = 0;
  }

  /** A deleted row is missing from the next scan for a good reason. */
  deleted(text: string): void {
    this.#exceptions.delete(text);
  }

  /** After a rebuild: a found id that the scan did not yield is another spelling of one that it did. */
  async review(): Promise<void> {
    const status = this.#coordinator.status();
    if (this.#suspects.length === 0 || !status?.trusted || status.needsRebuild) return;
    if (status.generation === this.#suspectedIn) return;
    const suspects = this.#suspects.splice(0).filter(({ text }) => this.#exceptions.has(text));
    const yielded = await this.check(suspects);
    for (const [index, { id, text }] of suspects.entries()) {
      if (yielded[index]) this.#exceptions.delete(text);
      else if (yielded[index] === false) this.#monitor.emit({ type: "key-mismatch", id });
    }
    if (yielded.includes(true)) this.#fruitlessScans = 0;
    else if (yielded.includes(false)) this.#fruitlessScans++;
  }

  get #inDoubt(): boolean {
    return this.#doubtUntil !== 0 && performance.now() < this.#doubtUntil;
  }
}
