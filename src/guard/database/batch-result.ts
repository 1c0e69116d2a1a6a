// Matches what `loadMany` returned to the ids that it was asked for.
import { reject, typeName } from "../../arguments.ts";
import type { Key } from "../../keys/key.ts";
import type { Ident } from "../ids.ts";
import { familyOf } from "../spellings.ts";

/** What `loadMany` returns: an element for each id in order, or a Map from id to row that omits the missing. */
export type LoadedRows<Id, Row> = readonly (Row | null | undefined)[] | ReadonlyMap<Id, Row | null | undefined>;

const RULE =
  "a Map such as new Map(rows.map((row) => [row.id, row])), or an array with a row or null for each id, in order";

/** `WHERE id IN (...)` returns rows in any order, and taking them as they come would cache each under another's id. */
function isShuffled(rows: readonly unknown[], idents: readonly Ident[]): boolean {
  const ids = rows.map((row) => (row == null ? undefined : String((row as { id?: unknown }).id)));
  if (ids.every((text, at) => text === undefined || text === idents[at]?.text)) return false;
  const asked = idents.map(({ text }) => familyOf(text));
  const claimed = ids.map((text) => text && familyOf(text));
  const wanted = new Set(asked);
  return (
    claimed.every((family) => family === undefined || wanted.delete(family)) &&
    claimed.some((family, at) => family !== undefined && family !== asked[at])
  );
}

/** The Map lacks the id and has another spelling of it, so only a query for this id alone can tell. */
export const UNCLEAR: unique symbol = /* @__PURE__ */ Symbol("unclear");

function rowsFromMap(map: Map<Key, unknown>, idents: readonly Ident[], identOf: (key: Key) => Ident): unknown[] {
  const rows = new Map<string, unknown>();
  const families = new Set<string>();
  for (const [key, row] of map) {
    const { text, family } = identOf(key);
    rows.set(text, row);
    if (row != null) families.add(family);
  }
  return idents.map(({ text, family }) => rows.get(text) ?? (families.has(family) ? UNCLEAR : undefined));
}

/** `identOf` reads one of the Map's keys. */
export function rowsInOrder(
  result: unknown,
  idents: readonly Ident[],
  identOf: (key: Key) => Ident,
): readonly unknown[] {
  if (typeName(result) === "Map") return rowsFromMap(result as Map<Key, unknown>, idents, identOf);
  if (!Array.isArray(result)) reject(TypeError, "The result of loadMany", RULE, result);
  if (result.length !== idents.length) {
    throw new TypeError(`The result of loadMany must be ${RULE}; got ${result.length} for ${idents.length} ids`);
  }
  if (isShuffled(result, idents)) throw new TypeError(`The result of loadMany must be ${RULE}; got another order`);
  return result;
}
