// Tells an outage from ids that the database cannot parse, which anyone can send.
import { Breaker } from "../breaker.ts";
import { type DatabaseUnavailableError, messageOf } from "../errors.ts";
import type { Ident } from "../ids.ts";
import type { Monitor } from "../monitor.ts";

export const FAILURES_IN_A_ROW = 10;
const COOLDOWN = 1000;
/** A column parses every id of one form or none: 32-bit and 64-bit integers, UUIDs, ObjectIds and printable text. */
const FORMS = [/^\d{1,9}$/, /^\d{1,18}$/, /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/, /^[\da-f]{24}$/, /^[ -~]*$/];

function formOf({ text }: Ident): number {
  return FORMS.findIndex((form) => form.test(text));
}

/** Loads an id that has loaded before. Resolves to whether that failed too. */
export type Probe = (ident: Ident, suspicion: DatabaseUnavailableError) => Promise<boolean>;

/** The database's breaker. After a run of failures, it opens only if ids that have loaded before fail as well. */
export class Health {
  readonly breaker: Breaker;
  readonly #monitor: Monitor;
  readonly #probe: Probe;
  readonly #probeLimit: number;
  /** Ids to probe with. There are two, since one row may have gone bad by itself. */
  #latest: Ident | undefined;
  #previous: Ident | undefined;
  #failures = 0;
  #probingUntil = 0;
  /** Set while the breaker was opened with no id to probe with. It then refuses only the forms that have failed. */
  #failedForms: Set<number> | undefined;

  /** A probe that takes longer than `probeLimit` milliseconds has died with its request. */
  constructor(monitor: Monitor, probe: Probe, probeLimit: number) {
    this.#monitor = monitor;
    this.#probe = probe;
    this.#probeLimit = probeLimit;
    this.breaker = new Breaker({
      threshold: 1,
      cooldown: COOLDOWN,
      onChange: (open) => monitor.emit({ type: "breaker", target: "database", open }),
    });
  }

  /** Whether the open breaker applies to these ids. */
  refuses(idents: readonly Ident[]): boolean {
    const forms = this.#failedForms;
    return this.breaker.isOpen && (!forms || idents.every((ident) => forms.has(formOf(ident))));
  }

  /** The id has loaded, here or in another process. */
  vouchFor(ident: Ident): void {
    if (ident.text !== this.#latest?.text) this.#previous = this.#latest;
    this.#latest = ident;
  }

  succeed(ident: Ident): void {
    this.vouchFor(ident);
    this.#failures = 0;
    this.#failedForms = undefined;
    this.breaker.succeed();
  }

  fail(idents: readonly Ident[], error: DatabaseUnavailableError): void {
    if (!this.#latest) this.#failWithoutProbe(idents, error);
    else if (++this.#failures >= FAILURES_IN_A_ROW && performance.now() >= this.#probingUntil) {
      this.#monitor.keepAlive(this.#confirm(error));
    }
  }

  async #confirm(error: DatabaseUnavailableError): Promise<void> {
    this.#probingUntil = performance.now() + this.#probeLimit;
    let down = true;
    for (const ident of [this.#latest, this.#previous]) {
      if (down && ident) down = await this.#probe(ident, error);
    }
    this.#probingUntil = 0;
    if (!down || this.#failures < FAILURES_IN_A_ROW) return;
    this.#failedForms = undefined;
    this.breaker.fail();
  }

  /** Before any id has loaded, only the failures can tell. An error that quotes the id is about the id. */
  #failWithoutProbe(idents: readonly Ident[], { reason, cause }: DatabaseUnavailableError): void {
    const forms = new Set(idents.map(formOf));
    const message = reason === "failed" ? messageOf(cause) : "";
    if (forms.size > 1 || idents.some(({ text }) => message.includes(text))) return;
    this.#failedForms = new Set([...(this.#failedForms ?? []), ...forms]);
    if (++this.#failures >= FAILURES_IN_A_ROW) this.breaker.fail();
  }
}
