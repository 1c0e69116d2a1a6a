// Databases find row 7 under "007" and "Ann" under "ann". Such spellings form a family, and a write to one
// invalidates them all. Each keeps its own cached row, so a database that tells them apart loses nothing.

/** Gives the text that stands for a family. It is part of a row's key in Redis, so it must not change. */
export type FamilyOf = (text: string) => string;

const NOT_ASCII = /[\u0080-\uffff]/;
const ACCENTS = /[\u0300-\u036f]/g;
const MAY_BE_NUMERIC = /^[\da-f+.{-]/;
/** An integer or a UUID in its usual form. */
const PLAIN = /^(?:[1-9]\d*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/;
const INTEGER = /^([+-]?)(\d+)$/;
const NUMBER = /^[+-]?(0x[\da-f]+|[\d.]+(e[+-]?\d+)?)$/;
const UUID = /^\{?([\da-f]{4}-?){8}\}?$/;

function plainNumber(text: string): string {
  const [, sign, digits] = INTEGER.exec(text) ?? [];
  if (digits) return digits.replace(/^0*/, sign === "-" ? "-" : "").replace(/^-?$/, "0");
  return Number.isSafeInteger(+text) ? `${+text}` : text;
}

function plainUuid(text: string): string {
  return text.replace(/[{}-]/g, "").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Drops letter case, accents and outer white space, and writes an integer or a UUID in its usual form. */
export function familyOf(text: string): string {
  const lower = text.toLowerCase();
  const folded = (NOT_ASCII.test(lower) ? lower.normalize("NFD").replace(ACCENTS, "").normalize("NFC") : lower).trim();
  if (!MAY_BE_NUMERIC.test(folded) || PLAIN.test(folded)) return folded;
  // Thirty-two hex digits are a UUID, even if they read as a number with an exponent.
  if (NUMBER.test(folded) && !(folded.length === 32 && folded.includes("e"))) return plainNumber(folded);
  return folded.length >= 32 && UUID.test(folded) ? plainUuid(folded) : folded;
}

/** The texts in some collection that are not their family's own, by family. */
export class Spellings {
  readonly #familyOf = new Map<string, string>();
  readonly #members = new Map<string, Set<string>>();

  add({ text, family }: { text: string; family: string }): void {
    if (text === family) return;
    this.#familyOf.set(text, family);
    this.#members.set(family, (this.#members.get(family) ?? new Set<string>()).add(text));
  }

  delete(text: string): void {
    const family = this.#familyOf.get(text);
    if (family === undefined) return;
    this.#familyOf.delete(text);
    const members = this.#members.get(family) as Set<string>;
    members.delete(text);
    if (members.size === 0) this.#members.delete(family);
  }

  count(family: string): number {
    return this.#members.get(family)?.size ?? 0;
  }

  /** Every text under which the collection may hold the family. */
  of(family: string): string[] {
    const members = this.#members.get(family);
    return members ? [family, ...members] : [family];
  }
}
