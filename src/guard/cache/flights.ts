// The lookups in progress, at most one current for each id.
import type { Key } from "../../keys/key.ts";
import type { Ident } from "../ids.ts";
import { Spellings } from "../spellings.ts";
import type { Entry } from "./local-cache.ts";

/** No entry and no error: the row does not exist. */
export type Outcome<Row> = { entry: Entry<Row> | undefined } | { error: unknown };

/** Who is waiting: a reader, nobody, or `warm`. */
export type Purpose = "read" | "refresh" | "warm";

/** One lookup of one id, past the local cache, that readers share. */
export class Flight<Row, Id extends Key = Key> implements Ident<Id> {
  readonly id: Id;
  readonly text: string;
  readonly family: string;
  /** Whether readers may take `outcome`. A refresh of a stale row goes on after that. */
  finished = false;
  outcome: Outcome<Row> | undefined;
  /** What the filter said: "pass" is a "maybe" that it could have refused, and "audit" an "absent" to check. */
  verdict: "unasked" | "pass" | "audit" | "none" = "none";
  /** Skips Redis, which is out of reach or may hold an outdated row. */
  direct = false;
  /** It may share a query with other ids, any of which can fail it. */
  batched = false;
  /** The loader has been called. */
  queried = false;
  /** The right to load the row and store it in Redis. */
  lease: string | undefined;
  /** An expired row from Redis, in case the load fails. */
  aged: Entry<Row> | undefined;
  /** The lookup that this one replaced, which it lets finish first. */
  previous: Promise<void> | undefined;
  #done: Promise<void> | undefined;
  #resolve: (() => void) | undefined;

  constructor(
    { id, text, family }: Ident<Id>,
    readonly purpose: Purpose,
    /** Readers who come later start afresh. */
    public deadline: number,
  ) {
    this.id = id;
    this.text = text;
    this.family = family;
  }

  /** Resolves once it is finished. Most flights of a batch never need the promise. */
  get done(): Promise<void> {
    this.#done ??= new Promise((resolve) => {
      if (this.finished) resolve();
      this.#resolve = resolve;
    });
    return this.#done;
  }

  finish(): void {
    this.finished = true;
    this.#resolve?.();
  }
}

export async function allDone(flights: readonly Flight<unknown>[]): Promise<void> {
  for (const flight of flights) if (!flight.finished) await flight.done;
}

/** A flight that is no longer current still answers its readers, but takes no more and stores nothing here. */
export class Flights<Row, Id extends Key = Key> {
  readonly spellings = new Spellings();
  readonly #current = new Map<string, Flight<Row, Id>>();

  get(text: string): Flight<Row, Id> | undefined {
    return this.#current.get(text);
  }

  add(flight: Flight<Row, Id>): void {
    this.#current.set(flight.text, flight);
    this.spellings.add(flight);
  }

  isCurrent(flight: Flight<Row, Id>): boolean {
    return this.#current.get(flight.text) === flight;
  }

  remove(flight: Flight<Row, Id>): void {
    if (this.isCurrent(flight)) this.#delete(flight.text);
  }

  revoke(family: string): void {
    for (const text of this.spellings.of(family)) this.#revoke(text);
  }

  revokeAll(): void {
    for (const text of this.#current.keys()) this.#revoke(text);
  }

  #revoke(text: string): void {
    const flight = this.#current.get(text);
    if (flight) flight.aged = undefined;
    this.#delete(text);
  }

  #delete(text: string): void {
    this.#current.delete(text);
    this.spellings.delete(text);
  }
}
