// The core's staging makes all keys UTF-8 or bytes, and forgets which they were. Encodings that
// tell text from bytes, or that treat lone surrogates in their own way, have their batches fed here.
import { ENCODE_KRYO } from "../../assembly/foreign/encodings.ts";
import { CHUNK_KEYS, TEXT_BYTES } from "../../assembly/layout.ts";
import { isBytes, reject } from "../arguments.ts";
import { feedArray } from "../keys/array.ts";
import { type Batch, feedBatch, KeySource } from "../keys/batch.ts";
import { feedOversized, type HashExports, type HashSink } from "../keys/hashing.ts";
import { bigintTag, MAX_KEY_BYTES, MAX_TEXT_UNITS } from "../keys/key.ts";
import { type Encoding, rejectInteger } from "./encoding.ts";
import { encodeText, type SurrogateRule } from "./surrogates.ts";

export interface TextExports extends HashExports {
  treatSpansAsText(head: number, text: boolean): void;
}

/** Whether staging keeps all that there is to know about a string. */
export function isPlainText(key: string): boolean {
  return key.length <= MAX_TEXT_UNITS && key.isWellFormed();
}

/** Whether a batch holds keys that are read one by one, and may be of any type. */
export function isKeyList(keys: Batch): keys is Batch & Iterable<unknown> {
  return typeof keys === "object" && keys !== null && Symbol.iterator in keys && !ArrayBuffer.isView(keys);
}

/** The keys in arrays of at most CHUNK_KEYS. Those before a failure of the iterator are given too. */
export function* chunksOf(keys: Iterable<unknown>): Generator<unknown[], void> {
  if (Array.isArray(keys)) {
    for (let at = 0; at < keys.length; at += CHUNK_KEYS) yield keys.slice(at, at + CHUNK_KEYS);
    return;
  }
  let chunk: unknown[] = [];
  let length = 0;
  try {
    for (const key of keys) {
      // An iterator may yield one buffer again and again.
      const copy = typeof key === "object" && isBytes(key) ? new Uint8Array(key) : undefined;
      length += typeof key === "string" ? key.length : (copy?.length ?? 0);
      if (chunk.push(copy ?? key) < CHUNK_KEYS && length <= TEXT_BYTES) continue;
      const full = chunk;
      chunk = [];
      length = 0;
      yield full;
    }
  } finally {
    if (chunk.length > 0) yield chunk;
  }
}

function asText(sink: HashSink, feed: () => void): void {
  const exports = sink.exports as TextExports;
  exports.treatSpansAsText(sink.region.start, true);
  try {
    feed();
  } finally {
    exports.treatSpansAsText(sink.region.start, false);
  }
}

class EncodedKeys extends KeySource {
  constructor(
    private readonly encoding: Encoding,
    private readonly rule: SurrogateRule,
    private readonly keys: Batch,
  ) {
    super();
  }

  get size(): number {
    return this.keys instanceof KeySource ? this.keys.size : [...this.keys].length;
  }

  feed(sink: HashSink): void {
    const { keys } = this;
    if (keys instanceof KeySource) {
      asText(sink, () => feedBatch(sink, keys));
      return;
    }
    let position = 0;
    for (const chunk of chunksOf(keys)) {
      this.#feedChunk(sink, chunk, position);
      position += chunk.length;
    }
  }

  #feedChunk(sink: HashSink, keys: unknown[], position: number): void {
    const isKryo = this.encoding.id === ENCODE_KRYO;
    let from = 0;
    for (let at = 0; at < keys.length; at++) {
      const key = keys[at];
      // Staging would turn an integer past 64 bits into a string, which Kryo takes.
      if (typeof key === "string" ? isPlainText(key) : !(isKryo && typeof key === "bigint" && !bigintTag(key)))
        continue;
      feedArray(sink, keys.slice(from, at), position + from);
      from = at + 1;
      if (typeof key !== "string") rejectInteger(this.encoding, key as bigint);
      if (key.length > MAX_KEY_BYTES) reject(RangeError, "key length", `at most ${MAX_KEY_BYTES} bytes`, key.length);
      asText(sink, () => feedOversized(sink, encodeText(key, this.rule)));
    }
    feedArray(sink, from === 0 ? keys : keys.slice(from), position + from);
  }
}

/** The batch as it must be fed to a kernel with this encoding. */
export function encodedKeys(encoding: Encoding, keys: Batch): Batch {
  const rule = encoding.surrogates;
  return rule && (keys instanceof KeySource || isKeyList(keys)) ? new EncodedKeys(encoding, rule, keys) : keys;
}
