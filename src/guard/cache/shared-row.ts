// Hands one row to many callers, none of whom can change what another sees.
import { Tag } from "cbor-x/index-no-eval";
import {
  copyTypedArray,
  DATE_TAG,
  isEscaped,
  NEGATIVE_ZERO_TAG,
  OBJECT_TAG,
  type Snapshot,
  STRING_TAG,
  unescapeKey,
} from "./snapshot.ts";

/** Turns rows that are not plain data, such as class instances, into plain data and back. */
export interface RowCodec<Row> {
  /** Called once for each row that is loaded. */
  encode(row: Row): unknown;
  /** Called for each read, with data that may be frozen. */
  decode(data: never): Row;
}

/** Stands for a value that cannot be frozen. */
class Copier {
  constructor(readonly make: () => unknown) {}
}

function take(part: unknown): unknown {
  return part instanceof Copier ? part.make() : part;
}

/** Freezes the array if it can, and otherwise copies only the way to what cannot be frozen. */
function prepareArray(array: unknown[]): unknown {
  let frozen = true;
  for (let index = 0; index < array.length; index++) {
    if (typeof array[index] !== "object") continue;
    array[index] = prepare(array[index]);
    frozen &&= !(array[index] instanceof Copier);
  }
  return frozen ? Object.freeze(array) : new Copier(() => array.map(take));
}

/** `prepareArray` for an object. */
function prepareObject(source: Record<string, unknown>): unknown {
  let escaped = false;
  let copied: [string, Copier][] | undefined;
  for (const key in source) {
    escaped ||= isEscaped(key);
    const value = source[key];
    if (typeof value !== "object" || value === null || !Object.hasOwn(source, key)) continue;
    const part = prepare(value);
    if (part instanceof Copier) {
      copied ??= [];
      copied.push([unescapeKey(key), part]);
    } else if (part !== value) source[key] = part;
  }
  const object = escaped
    ? Object.fromEntries(Object.entries(source).map(([key, value]) => [unescapeKey(key), value]))
    : source;
  if (!copied) return Object.freeze(object);
  const parts = copied;
  return new Copier(() => {
    const result = { ...object };
    for (const [key, part] of parts) result[key] = part.make();
    return result;
  });
}

function prepareTag({ tag, value }: Tag): unknown {
  if (tag === NEGATIVE_ZERO_TAG) return -0;
  if (tag === STRING_TAG) return JSON.parse(value);
  if (tag === DATE_TAG) return prepare(new Date(value));
  if (tag !== OBJECT_TAG) throw new TypeError(`The cached row holds the unknown tag ${tag}`);
  const [hasPrototype, entries] = value;
  const items = prepareArray(entries);
  const make = (): object =>
    Object.setPrototypeOf(Object.fromEntries(take(items) as []), hasPrototype ? Object.prototype : null);
  return items instanceof Copier ? new Copier(make) : Object.freeze(make());
}

/** Returns the value frozen, or its `Copier`. */
function prepare(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return prepareArray(value);
  if (Object.getPrototypeOf(value) === Object.prototype) return prepareObject(value as Record<string, unknown>);
  if (ArrayBuffer.isView(value)) {
    // A decoded view would keep the whole reply alive.
    const own = copyTypedArray(value);
    return new Copier(() => copyTypedArray(own));
  }
  if (value instanceof Date) {
    const time = value.getTime();
    return new Copier(() => new Date(time));
  }
  if (value instanceof Tag) return prepareTag(value);
  if (!(value instanceof Set || value instanceof Map)) throw new TypeError("The cached row holds an unknown type");
  const items = prepareArray([...value]);
  return new Copier(() => (value instanceof Set ? new Set(take(items) as []) : new Map(take(items) as [])));
}

export class SharedRow<Row> {
  readonly #part: unknown;
  #promise: Promise<Row> | undefined;

  /** Takes the snapshot over. */
  constructor(snapshot: Snapshot, codec?: RowCodec<Row>) {
    const part = prepare(snapshot);
    this.#part = codec ? new Copier(() => codec.decode(take(part) as never)) : part;
  }

  take(): Row {
    return take(this.#part) as Row;
  }

  /** `take` as a promise, which a frozen row makes only once. */
  promise(): Promise<Row> {
    if (this.#promise) return this.#promise;
    const promise = Promise.resolve(this.take());
    if (!(this.#part instanceof Copier)) this.#promise = promise;
    return promise;
  }
}
