// Matches what `loadMany` returned to the ids that it was asked for.
import { reject, typeName } from "../../arguments.ts";
import { textOf } from "../ids.ts";

/** What `loadMany` returns: an element for each id in order, or a Map from id to row that omits the missing. */
export type LoadedRows<Id, Row> = readonly (Row | null | undefined)[] | ReadonlyMap<Id, Row | null | undefined>;

const RULE = "a Map from id to row, or an array with a row or null for each id, in order";

/** `WHERE id IN (...)` returns rows in any order, and taking them as they come would cache each under another's id. */
function isShuffled(rows: readonly unknown[], texts: readonly string[]): boolean {
  const wanted = new Set(texts);
  const claimed = rows.map((row) => (row == null ? undefined : String((row as { id?: unknown }).id)));
  return (
    claimed.every((text) => text === undefined || wanted.delete(text)) &&
    claimed.some((text, index) => text !== undefined && text !== texts[index])
  );
}

/** `textOfKey` gives the text of one of the Map's keys. */
export function rowsInOrder(result: unknown, texts: readonly string[], textOfKey = textOf): readonly unknown[] {
  if (typeName(result) === "Map") {
    const rows = new Map(Array.from(result as Map<unknown, unknown>, ([id, row]) => [textOfKey(id), row]));
    return texts.map((text) => rows.get(text));
  }
  if (!Array.isArray(result)) reject(TypeError, "The result of loadMany", RULE, result);
  if (result.length !== texts.length) {
    throw new TypeError(`The result of loadMany must be ${RULE}; got ${result.length} for ${texts.length} ids`);
  }
  if (isShuffled(result, texts)) throw new TypeError(`The result of loadMany must be ${RULE}; got another order`);
  return result;
}
