// The read path up to the point where a caller has to wait, and the wait.

import { TIMED_OUT, within } from "../async/time.ts";
import type { Key } from "../keys/key.ts";
import { Filler } from "./cache/filler.ts";
import { allDone, Flight, type Purpose } from "./cache/flights.ts";
import type { Entry } from "./cache/local-cache.ts";
import { timeoutError } from "./database/gate.ts";
import { DatabaseUnavailableError } from "./errors.ts";
import { type Ident, identOf, textOf } from "./ids.ts";
import type { Parts } from "./parts.ts";

/** The pause after a refresh begins, in case it fails. */
const REFRESH_PAUSE = 1000;

/** A row, the lookup to wait for, or undefined for "no such row". */
type Answer<Row, Id extends Key> = Entry<Row> | Flight<Row, Id> | undefined;

/** One call of `get`, `getMany` or `warm`. */
interface Call<Row, Id extends Key> {
  purpose: Purpose;
  now: number;
  deadline: number;
  /** Whether what this process holds reflects every write that resolved before the call. */
  fresh: boolean;
  signal: AbortSignal | undefined;
  /** Set once another call's batch has failed this one, which then joins no more batches. */
  wary: boolean;
  started: Flight<Row, Id>[];
}

/** Whether the lookup may have failed only because of another id in its query. */
function failedInBatch(answer: Answer<unknown, Key>): boolean {
  if (!(answer instanceof Flight && answer.batched && answer.outcome && "error" in answer.outcome)) return false;
  const { error } = answer.outcome;
  return error instanceof DatabaseUnavailableError && error.reason === "failed";
}

export class Reader<Row, Id extends Key> {
  readonly #parts: Parts<Row, Id>;
  readonly #filler: Filler<Row, Id>;

  constructor(parts: Parts<Row, Id>) {
    this.#parts = parts;
    this.#filler = new Filler(parts);
  }

  get(id: Id, signal: AbortSignal | undefined): Promise<Row | undefined> {
    const { settings, coordinator, local, monitor } = this.#parts;
    const text = textOf(id);
    const now = performance.now();
    const fresh = coordinator.isFresh(now);
    const entry = fresh ? local.get(text) : undefined;
    if (entry !== undefined && now < entry.refreshAt) {
      monitor.counters.localHits++;
      return entry.row.promise();
    }
    return this.#getOne(identOf(id, settings.familyOf, text), this.#newCall("read", signal, now, fresh));
  }

  async getMany(idents: readonly Ident<Id>[], signal: AbortSignal | undefined): Promise<(Row | undefined)[]> {
    const call = this.#newCall("read", signal);
    const answers = await this.#answerAll(idents, call);
    const rows = answers.map((answer) => this.#rowOf(answer, call));
    return rows.some((row) => row instanceof Promise) ? Promise.all(rows) : (rows as (Row | undefined)[]);
  }

  /** Returns how many of the ids have a row. Neither an aged row nor the fallback covers a failure here. */
  async warm(idents: readonly Ident<Id>[], signal: AbortSignal | undefined): Promise<number> {
    const answers = await this.#answerAll(idents, this.#newCall("warm", signal));
    return answers.filter((answer) => (answer instanceof Flight ? this.#entryOf(answer) : answer)).length;
  }

  #newCall(
    purpose: Purpose,
    signal: AbortSignal | undefined,
    now = performance.now(),
    fresh = this.#parts.coordinator.isFresh(now),
  ): Call<Row, Id> {
    return { purpose, now, deadline: now + this.#parts.settings.timeout, fresh, signal, wary: false, started: [] };
  }

  /** The second try of a call. It keeps its deadline. */
  #again(call: Call<Row, Id>): Call<Row, Id> {
    return { ...call, now: performance.now(), wary: true, started: [] };
  }

  async #getOne(ident: Ident<Id>, call: Call<Row, Id>): Promise<Row | undefined> {
    if (!call.fresh) await this.#catchUp(call);
    const answer = this.#lookUp(ident, call);
    this.#filler.start(call.started);
    if (!(answer instanceof Flight)) return answer?.row.take();
    await within(answer.done, call.deadline - call.now, call.signal);
    if (call.started.length > 0 || call.wary || !failedInBatch(answer)) return this.#rowOf(answer, call);
    return this.#getOne(ident, this.#again(call));
  }

  async #answerAll(idents: readonly Ident<Id>[], call: Call<Row, Id>): Promise<Answer<Row, Id>[]> {
    if (!call.fresh) await this.#catchUp(call);
    const answers = idents.map((ident) => this.#lookUp(ident, call));
    this.#filler.start(call.started);
    const waits = answers.filter((answer) => answer instanceof Flight);
    if (waits.length === 0) return answers;
    await within(allDone(waits), call.deadline - call.now, call.signal);
    if (call.wary || !answers.some(failedInBatch)) return answers;

    const own = new Set<unknown>(call.started);
    const spoilt = [...answers.keys()].filter((at) => failedInBatch(answers[at]) && !own.has(answers[at]));
    const retried = await this.#answerAll(
      spoilt.map((at) => idents[at] as Ident<Id>),
      this.#again(call),
    );
    for (const [index, at] of spoilt.entries()) answers[at] = retried[index];
    return answers;
  }

  async #catchUp(call: Call<Row, Id>): Promise<void> {
    call.fresh = (await within(this.#parts.coordinator.sync(), call.deadline - call.now, call.signal)) === true;
    call.now = performance.now();
  }

  #lookUp(ident: Ident<Id>, call: Call<Row, Id>): Answer<Row, Id> {
    const { settings, local, flights, screen, upkeep, outbox, monitor } = this.#parts;
    const { counters } = monitor;
    const { now, fresh } = call;
    const { text } = ident;
    const current = flights.get(text);
    const flight = current && now < current.deadline && !(call.wary && current.batched) ? current : undefined;
    if (!fresh) return this.#lookUpInDoubt(ident, flight, call);

    const entry = local.get(text);
    if (entry && now < entry.expiresAt + settings.staleWhileRevalidate) {
      counters.localHits++;
      if (now >= entry.expiresAt) counters.staleHits++;
      if (!flight && now >= entry.refreshAt && now >= entry.nextRefresh) {
        entry.nextRefresh = now + Math.min(REFRESH_PAUSE, settings.ttl / 10);
        counters.refreshes++;
        this.#launch(ident, "refresh", call).direct = outbox.holds(ident);
      }
      return entry;
    }
    upkeep?.poke(now);
    if (!entry && local.isAbsent(text, now)) {
      counters.negativeHits++;
      return undefined;
    }
    if (flight) {
      counters.joined++;
      return flight;
    }

    const undelivered = outbox.holds(ident);
    let verdict: Flight<Row, Id>["verdict"] = "none";
    if (screen && !entry && !undelivered) {
      const maybe = screen.peek(ident);
      if (maybe === false && !this.#filler.audit(now)) return undefined;
      verdict = maybe === undefined ? "unasked" : !maybe ? "audit" : screen.isTrusted ? "pass" : "none";
    }
    const started = this.#launch(ident, call.purpose, call);
    started.verdict = verdict;
    started.direct = undelivered;
    return started;
  }

  /** A write may have resolved unseen, so only a query that starts after this call will do. */
  #lookUpInDoubt(ident: Ident<Id>, flight: Flight<Row, Id> | undefined, call: Call<Row, Id>): Flight<Row, Id> {
    if (flight?.direct && !flight.queried) {
      this.#parts.monitor.counters.joined++;
      return flight;
    }
    const next = this.#launch(ident, call.purpose, call);
    next.direct = true;
    next.previous = flight?.queried ? flight.done : undefined;
    return next;
  }

  #launch(ident: Ident<Id>, purpose: Purpose, call: Call<Row, Id>): Flight<Row, Id> {
    const flight = new Flight<Row, Id>(ident, purpose, call.deadline);
    this.#parts.flights.add(flight);
    call.started.push(flight);
    return flight;
  }

  #entryOf(flight: Flight<Row, Id>): Entry<Row> | undefined {
    const { outcome } = flight;
    if (outcome && "entry" in outcome) return outcome.entry;
    // Timers may fire a little before the clock reaches the deadline.
    if (!outcome) flight.deadline = 0;
    const error = outcome ? outcome.error : timeoutError(this.#parts.settings.timeout);
    // Without its audit, the id has the filter's answer, as it would in a flood.
    if (flight.verdict === "audit" && error instanceof DatabaseUnavailableError) return undefined;
    throw error;
  }

  #rowOf(answer: Answer<Row, Id>, call: Call<Row, Id>): Row | undefined | Promise<Row | undefined> {
    if (!(answer instanceof Flight)) return answer?.row.take();
    let entry: Entry<Row> | undefined;
    try {
      entry = this.#entryOf(answer);
    } catch (error) {
      return this.#recover(answer, error, call);
    }
    if (entry && entry.expiresAt <= call.now) this.#parts.monitor.counters.staleHits++;
    return entry?.row.take();
  }

  async #recover(flight: Flight<Row, Id>, error: unknown, call: Call<Row, Id>): Promise<Row | undefined> {
    if (!(error instanceof DatabaseUnavailableError)) throw error;
    const { settings, local, monitor } = this.#parts;
    const aged = local.get(flight.text) ?? flight.aged;
    if (aged && call.fresh && performance.now() < aged.expiresAt + settings.staleIfError) {
      monitor.counters.staleHits++;
      return aged.row.take();
    }
    const { fallback } = settings;
    if (!fallback) throw error;
    monitor.counters.fallbacks++;
    const row = await within(
      Promise.resolve(fallback(flight.id, { error, stale: aged?.row.take() })),
      settings.timeout,
      call.signal,
    );
    if (row === TIMED_OUT) throw error;
    return row ?? undefined;
  }
}
