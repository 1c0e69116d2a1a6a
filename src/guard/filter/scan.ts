// What a scan of the database puts into the filter.
import { reject } from "../../arguments.ts";
import type { KeyStream } from "../../async/scan.ts";
import { KeySource } from "../../keys/batch.ts";
import type { Key } from "../../keys/key.ts";
import type { Scan } from "../coordinator.ts";
import { isIdList } from "../ids.ts";
import { familyOf } from "../spellings.ts";

const PAGE = 1 << 14;

/** The page with the family of each id that has another spelling. Integer arrays and `lines` stay as they are. */
function withFamilies(page: Iterable<unknown>): Iterable<unknown> {
  if (!Array.isArray(page)) return page;
  const families: string[] = [];
  for (const id of page) {
    const family = typeof id === "string" ? familyOf(id) : id;
    if (family !== id) families.push(family);
  }
  return families.length > 0 ? page.concat(families) : page;
}

/** The same scan, still a piece at a time, with every id normalized or else joined by its family. */
export function respelledScan<Id extends Key>(scan: Scan, normalize: ((id: Id) => Id) | undefined): Scan {
  function* respell(items: Iterable<unknown>): Generator<unknown> {
    for (const item of items) {
      if (Array.isArray(item) && item.length > PAGE) yield* respell(inPages(item));
      else if (isIdList(item)) yield normalize ? Array.from(item, (id) => normalize(id as Id)) : withFamilies(item);
      else if (normalize) yield normalize(item as Id);
      else if (typeof item !== "string") yield item;
      else {
        yield item;
        const family = familyOf(item);
        if (family !== item) yield family;
      }
    }
  }
  async function* respellAwaited(items: AsyncIterable<unknown>): AsyncGenerator<unknown> {
    for await (const item of items) for (const piece of respell([item])) yield piece;
  }
  return async (context): Promise<KeyStream> => {
    const source = await scan(context);
    if (Symbol.asyncIterator in Object(source)) return respellAwaited(source as AsyncIterable<Key>) as KeyStream;
    if (Array.isArray(source) && !isIdList(source[0])) return respell([source]) as KeyStream;
    if (isIdList(source) && (normalize || !ArrayBuffer.isView(source))) return respell(source) as KeyStream;
    if (!normalize && (source instanceof KeySource || isIdList(source))) return source;
    return reject(TypeError, "The result of keys", `an iterable or async iterable of ids`, source);
  };
}

function* inPages(ids: readonly unknown[]): Generator<unknown[]> {
  for (let at = 0; at < ids.length; at += PAGE) yield ids.slice(at, at + PAGE);
}
