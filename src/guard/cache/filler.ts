// Takes a group of flights through the filter, Redis and the database.

import { sleep, within } from "../../async/time.ts";
import type { Key } from "../../keys/key.ts";
import { rowsInOrder, UNCLEAR } from "../database/batch-result.ts";
import { timeoutError } from "../database/gate.ts";
import { DatabaseUnavailableError } from "../errors.ts";
import { identOf } from "../ids.ts";
import type { Parts } from "../parts.ts";
import type { Found } from "../redis/row-store.ts";
import { TokenBucket } from "../token-bucket.ts";
import { negativeLifetime, rowLifetime } from "./expiry.ts";
import type { Flight, Outcome } from "./flights.ts";
import { Entry } from "./local-cache.ts";
import { SharedRow } from "./shared-row.ts";
import { snapshotOf } from "./snapshot.ts";

const FIRST_POLL = 5;
const LONGEST_POLL = 100;
const REFRESH_GATHERING = 5;
/** The most ids in one query, and under one deadline. */
export const MAX_BATCH = 10_000;

type Group<Row, Id extends Key> = Flight<Row, Id>[];

/** An audit goes to the database, because no cache can know of a row written around the guard. */
function asksRedis({ direct, verdict }: Pick<Flight<unknown>, "direct" | "verdict">): boolean {
  return !direct && verdict !== "audit";
}

export class Filler<Row, Id extends Key> {
  readonly #parts: Parts<Row, Id>;
  readonly #audits: TokenBucket;
  readonly #refreshes: Group<Row, Id> = [];
  /** Single reads of this turn of the microtask queue, which go to Redis together. */
  readonly #singles: Group<Row, Id> = [];

  constructor(parts: Parts<Row, Id>) {
    this.#parts = parts;
    this.#audits = new TokenBucket(parts.settings.auditRate);
  }

  /** Whether an id that the filter rejected is looked up all the same. Counts it either way. */
  audit(now: number): boolean {
    const { gate, monitor } = this.#parts;
    const audited = gate.hasRoom && this.#audits.take(now);
    monitor.counters[audited ? "audits" : "rejected"]++;
    return audited;
  }

  /** The ids of one group that reach the database together share a query. */
  start(group: Group<Row, Id>): void {
    const first = group[0];
    if (!first) return;
    const { settings, monitor, store } = this.#parts;
    if (settings.loadMany && group.every(({ purpose }) => purpose === "refresh")) {
      // Nobody waits for these, so those of many calls can share a query.
      for (const flight of group) flight.batched = true;
      this.#refreshes.push(...group);
      monitor.keepAlive(sleep(REFRESH_GATHERING).then(() => this.#fill(this.#refreshes.splice(0, MAX_BATCH), true)));
    } else if (store && group.length === 1 && asksRedis(first) && first.verdict !== "unasked") {
      const gathered = this.#singles.push(first);
      if (gathered === store.batchSize) this.#fillSingles();
      else if (gathered === 1) void Promise.resolve().then(this.#fillSingles);
    } else {
      if (settings.loadMany && group.length > 1) for (const flight of group) flight.batched = true;
      monitor.keepAlive(this.#fill(group, settings.loadMany !== undefined));
    }
  }

  /** They share no query, where one caller's bad id would fail the others. */
  readonly #fillSingles = (): void => {
    if (this.#singles.length > 0) this.#parts.monitor.keepAlive(this.#fill(this.#singles.splice(0), false));
  };

  /** Never rejects. */
  async #fill(group: Group<Row, Id>, oneQuery: boolean): Promise<void> {
    const { store, settings } = this.#parts;
    try {
      // Readers in doubt can join a flight only until its query begins, so it waits for those of this turn at least.
      if (group.some(({ direct }) => direct)) {
        await within(Promise.all(group.map(({ previous }) => previous)), settings.timeout / 5);
      }
      let open = group.some(({ verdict }) => verdict === "unasked") ? await this.#screen(group) : group;
      if (!store) return void (await this.#load(open, oneQuery));

      const loads: Promise<unknown>[] = [];
      for (let pause = FIRST_POLL; open.length > 0; pause = Math.min(1.5 * pause, LONGEST_POLL)) {
        const asking = open.filter(asksRedis);
        const toLoad = open.filter((flight) => !asksRedis(flight));
        const answers = await store.read(asking);
        open = asking.filter((flight, index) => {
          const next = this.#takeAnswer(flight, answers[index]);
          if (next === "load") toLoad.push(flight);
          return next === "wait";
        });
        if (toLoad.length > 0) loads.push(this.#load(toLoad, oneQuery));
        if (open.length > 0) await sleep(pause);
      }
      if (loads.length > 0) await Promise.all(loads);
    } catch (error) {
      for (const flight of group) {
        void store?.release(flight);
        this.#end(flight, flight.outcome ?? { error });
      }
    }
  }

  /** Returns the flights that go on. */
  async #screen(group: Group<Row, Id>): Promise<Group<Row, Id>> {
    const unasked = group.filter(({ verdict }) => verdict === "unasked");
    const answers = await this.#parts.screen?.check(unasked);
    const now = performance.now();
    for (const [index, flight] of unasked.entries()) {
      const answer = answers?.[index];
      if (answer !== false) flight.verdict = answer ? "pass" : "none";
      else if (this.audit(now)) flight.verdict = "audit";
      else this.#end(flight, { entry: undefined });
    }
    return group.filter(({ outcome }) => !outcome);
  }

  /** Acts on what Redis holds. No answer means that it is out of reach. */
  #takeAnswer(flight: Flight<Row, Id>, answer: Found<Row> | undefined): "done" | "load" | "wait" {
    if (!answer) return "load";
    const { settings, flights, local, gate, monitor } = this.#parts;
    const now = performance.now();
    if (answer.absentFor !== undefined) {
      monitor.counters.negativeHits++;
      if (flights.isCurrent(flight)) local.putAbsent(flight, now + answer.absentFor);
      this.#end(flight, { entry: undefined });
      return "done";
    }
    const { entry } = answer;
    if (entry) {
      gate.health.vouchFor(flight);
      entry.nextRefresh = now + LONGEST_POLL;
      flight.verdict = "none";
      if (flights.isCurrent(flight)) {
        flight.aged = entry;
        local.put(flight, entry);
      }
      if (now < entry.expiresAt + settings.staleWhileRevalidate) {
        monitor.counters.redisHits++;
        if (flight.lease === undefined) {
          this.#end(flight, { entry });
          return "done";
        }
        flight.outcome = { entry };
        flight.finish();
      }
    }
    if (flight.lease !== undefined) return "load";
    if (now < flight.deadline) return "wait";
    this.#end(flight, { error: timeoutError(settings.timeout) });
    return "done";
  }

  #load(group: Group<Row, Id>, oneQuery: boolean): Promise<unknown> {
    if (group.length === 1 || (oneQuery && group.length > 0)) return this.#query(group);
    return Promise.all(group.map((flight) => this.#query([flight])));
  }

  async #query(group: Group<Row, Id>): Promise<void> {
    const { gate, settings } = this.#parts;
    const { load, loadMany, normalize, familyOf } = settings;
    const first = group[0] as Flight<Row, Id>;
    const unawaited = group.every(({ purpose, outcome }) => purpose === "refresh" || outcome);
    let rows: readonly unknown[];
    try {
      const result = await gate.query<unknown>({
        idents: group,
        deadline: first.deadline,
        purpose: group.some(({ verdict }) => verdict === "audit") ? "audit" : unawaited ? "refresh" : "read",
        run: (context) => {
          for (const flight of group) flight.queried = true;
          if (!loadMany || group.length === 1) return load(first.id, context);
          return loadMany(
            group.map(({ id }) => id),
            context,
          );
        },
      });
      rows =
        group.length === 1
          ? [result]
          : rowsInOrder(result, group, (id) => identOf(normalize?.(id as Id) ?? id, familyOf));
    } catch (error) {
      return this.#fail(group, error);
    }
    const pending = group.map((flight, at) =>
      rows[at] === UNCLEAR ? this.#query([flight]) : this.#keep(flight, rows[at] as Row | null),
    );
    for (const work of pending) if (work) await work;
  }

  /** An audited id may be one that the database cannot parse, so the rest of its query is tried without it. */
  async #fail(group: Group<Row, Id>, error: unknown): Promise<void> {
    const audits = group.filter(({ verdict }) => verdict === "audit");
    const blameAudits = audits.length > 0 && error instanceof DatabaseUnavailableError && error.reason === "failed";
    const failed = blameAudits ? audits : group;
    const pending: unknown[] = failed.map((flight) => this.#parts.store?.release(flight));
    for (const flight of failed) this.#end(flight, flight.outcome ?? { error });
    if (blameAudits)
      pending.push(
        this.#load(
          group.filter(({ verdict }) => verdict !== "audit"),
          true,
        ),
      );
    await Promise.all(pending);
  }

  /** Readers wait for the store in Redis, so that a process which ends after its read leaves no lease behind. */
  #keep(flight: Flight<Row, Id>, row: Row | null | undefined): Promise<void> | undefined {
    let stored: Promise<void> | undefined;
    try {
      stored = row === null || row === undefined ? this.#keepAbsence(flight) : this.#keepRow(flight, row);
    } catch (error) {
      flight.outcome = { error };
      stored = this.#parts.store?.release(flight);
    }
    if (stored) return stored.then(() => this.#end(flight, flight.outcome as Outcome<Row>));
    this.#end(flight, flight.outcome as Outcome<Row>);
    return undefined;
  }

  #keepRow(flight: Flight<Row, Id>, row: Row): Promise<void> | undefined {
    const { settings, flights, local, store, screen, monitor } = this.#parts;
    const { codec } = settings;
    if (screen && flight.verdict === "audit") monitor.keepAlive(screen.found(flight));
    const snapshot = snapshotOf(codec ? codec.encode(row) : row);
    const lifetime = rowLifetime(settings, flight.purpose === "warm");
    const stored = store?.put(flight, snapshot, lifetime);
    const entry = new Entry(new SharedRow(snapshot, codec), lifetime, performance.now());
    flight.outcome = { entry };
    if (flights.isCurrent(flight)) local.put(flight, entry);
    return stored;
  }

  #keepAbsence(flight: Flight<Row, Id>): Promise<void> | undefined {
    const { settings, flights, local, store, monitor } = this.#parts;
    flight.outcome = { entry: undefined };
    // The filter goes on rejecting an audited id, and a negative entry would hide it from the next audit.
    if (flight.verdict === "audit") return undefined;
    if (flight.verdict === "pass") {
      monitor.counters.falsePositives++;
      monitor.emit({ type: "false-positive", id: flight.id });
    }
    const lifetime = negativeLifetime(settings);
    if (flights.isCurrent(flight)) local.putAbsent(flight, performance.now() + lifetime);
    return store?.putAbsent(flight, lifetime);
  }

  #end(flight: Flight<Row, Id>, outcome: Outcome<Row>): void {
    flight.outcome = outcome;
    this.#parts.flights.remove(flight);
    flight.finish();
  }
}
