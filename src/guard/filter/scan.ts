import { reject } from "../../arguments.ts";
import type { KeyStream } from "../../async/scan.ts";
import type { Key } from "../../keys/key.ts";
import type { Scan } from "../coordinator.ts";
import { isIdList } from "../ids.ts";

/** The same scan with every id normalized, still a piece at a time. */
export function normalizedScan<Id extends Key>(scan: Scan, normalize: (id: Id) => Id): Scan {
  const convert = (item: unknown): Key | Key[] =>
    isIdList(item) ? Array.from(item, (id) => normalize(id as Id)) : normalize(item as Id);
  function* each(items: Iterable<unknown>): Generator<Key | Key[]> {
    for (const item of items) yield convert(item);
  }
  async function* eachAwaited(items: AsyncIterable<unknown>): AsyncGenerator<Key | Key[]> {
    for await (const item of items) yield convert(item);
  }
  return async (context): Promise<KeyStream> => {
    const source = await scan(context);
    if (isIdList(source)) return each(source);
    if (Symbol.asyncIterator in Object(source)) return eachAwaited(source as AsyncIterable<unknown>);
    return reject(TypeError, "With normalize, the result of keys", "an iterable or async iterable of ids", source);
  };
}
