// One text for each id, so that the caches tell ids apart exactly as the filter does.
import { isBytes, reject } from "../arguments.ts";
import { type Key, rejectKey } from "../keys/key.ts";
import type { FamilyOf } from "./spellings.ts";

/** Bounds what a flood of made-up ids can keep in memory and in Redis. */
const MAX_ID_LENGTH = 4096;
/** A lone surrogate, which no other id's text holds. */
const BINARY_MARK = "\ud800";

const decoder = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** An id as the loader gets it, with its text. */
export interface Ident<Id extends Key = Key> {
  readonly id: Id;
  readonly text: string;
  /** The text that stands for every spelling of it. */
  readonly family: string;
}

/** A key for the filter for each id, and for each family that is spelled otherwise. */
export function keysOf(idents: readonly Ident[]): Key[] {
  const keys: Key[] = idents.map(({ id }) => id);
  for (const { text, family } of idents) if (family !== text) keys.push(family);
  return keys;
}

function bytesText(bytes: Uint8Array): string {
  try {
    return decoder.decode(bytes);
  } catch {
    return BINARY_MARK + Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }
}

function checkLength(length: number): void {
  if (length > MAX_ID_LENGTH) reject(RangeError, "an id's length", `at most ${MAX_ID_LENGTH}`, length);
}

export function textOf(id: unknown): string {
  if (typeof id === "string") {
    checkLength(id.length);
    return id.toWellFormed();
  }
  if (Number.isSafeInteger(id)) return `${id}`;
  if (typeof id === "bigint") return textOf(`${id}`);
  if (!isBytes(id)) rejectKey(id, "id");
  checkLength(id.byteLength);
  return bytesText(id);
}

/** An id that has this text. */
export function idOf(text: string): Key {
  if (!text.startsWith(BINARY_MARK)) return text;
  return Uint8Array.from(text.slice(1).match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

/** Bytes are copied, since the caller may reuse them while the id is still in use here. */
export function identOf<Id extends Key>(id: Id, familyOf: FamilyOf, text = textOf(id)): Ident<Id> {
  if (typeof id === "number") return { id, text, family: text };
  return {
    id: typeof id === "object" ? (Uint8Array.prototype.slice.call(id) as Id) : id,
    text,
    family: familyOf(text),
  };
}

export function isIdList(value: unknown): value is Iterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.iterator in value && !isBytes(value);
}

/** `normalize` with its argument checked, or one that calls `String` would turn undefined into an id. */
export function checkedNormalize<Id extends Key>(normalize: (id: Id) => Id): (id: Id) => Id {
  return (id) => {
    textOf(id);
    return normalize(id);
  };
}
