import { LRUCache } from "lru-cache";
import type { Ident } from "../ids.ts";
import { Spellings } from "../spellings.ts";
import type { Lifetime } from "./expiry.ts";
import type { SharedRow } from "./shared-row.ts";

const MAX_NEGATIVE_ENTRIES = 10_000;

/** A row with its times, on the clock of `performance.now()`. */
export class Entry<Row> {
  readonly refreshAt: number;
  readonly expiresAt: number;
  /** Spaces out refreshes that fail or that another process is doing. */
  nextRefresh = 0;

  constructor(
    readonly row: SharedRow<Row>,
    { refreshIn, expiresIn }: Lifetime,
    now: number,
  ) {
    this.refreshAt = now + refreshIn;
    this.expiresAt = now + expiresIn;
  }
}

/** The tier in this process. Negative entries have their own space, so that a flood evicts no row. */
export class LocalCache<Row> {
  readonly spellings = new Spellings();
  readonly #maxRows: number;
  // Each is made at its first entry, since it allocates all its slots at once.
  #rows: LRUCache<string, Entry<Row>> | undefined;
  #absentUntil: LRUCache<string, number> | undefined;

  constructor(maxRows: number) {
    this.#maxRows = maxRows;
  }

  get rows(): number {
    return this.#rows?.size ?? 0;
  }

  get negatives(): number {
    return this.#absentUntil?.size ?? 0;
  }

  /** The row, however old. */
  get(text: string): Entry<Row> | undefined {
    return this.#rows?.get(text);
  }

  isAbsent(text: string, now: number): boolean {
    return now < (this.#absentUntil?.get(text) ?? 0);
  }

  put(ident: Ident, entry: Entry<Row>): void {
    this.#absentUntil?.delete(ident.text);
    if (this.#maxRows === 0) return;
    this.#rows ??= this.#lruOf(this.#maxRows);
    this.#rows.set(ident.text, entry);
    this.spellings.add(ident);
  }

  /** Drops the row, and answers "absent" until that time. */
  putAbsent(ident: Ident, until: number): void {
    this.#rows?.delete(ident.text);
    this.#absentUntil ??= this.#lruOf(MAX_NEGATIVE_ENTRIES);
    this.#absentUntil.set(ident.text, until);
    this.spellings.add(ident);
  }

  forget(family: string): void {
    for (const text of this.spellings.of(family)) {
      this.#rows?.delete(text);
      this.#absentUntil?.delete(text);
    }
  }

  clear(): void {
    this.#rows?.clear();
    this.#absentUntil?.clear();
  }

  #lruOf<Value extends {}>(max: number): LRUCache<string, Value> {
    return new LRUCache({ max, dispose: (_, text) => this.spellings.delete(text) });
  }
}
