// The core's staging makes all keys UTF-8 or bytes, and forgets which they were. Encodings that
// tell text from bytes, or that treat lone surrogates in their own way, have their batches fed here.
import { ENCODE_KRYO } from "../../assembly/foreign/encodings.ts";
import { CHUNK_KEYS } from "../../assembly/layout.ts";
import { reject } from "../arguments.ts";
import { feedArray } from "../keys/array.ts";
import { type Batch, feedBatch, KeySource } from "../keys/batch.ts";
import { feedOversized, type HashExports, type HashSink } from "../keys/hashing.ts";
import { bigintTag, MAX_KEY_BYTES, MAX_TEXT_UNITS } from "../keys/key.ts";
import { type Encoding, rejectInteger } from "./encoding.ts";
import { encodeText, type SurrogateRule } from "./surrogates.ts";

export interface TextExports extends HashExports {
  treatSpansAsBytes(head: number, bytes: boolean): void;
}

/** Whether staging keeps all that there is to know about a string. */
export function isPlainText(key: string): boolean {
  return key.length <= MAX_TEXT_UNITS && key.isWellFormed();
}

/** Keys that staging takes as they are. Of these, only byte keys become spans. */
function feedPlain(sink: HashSink, keys: readonly unknown[], position: number): void {
  const exports = sink.exports as TextExports;
  exports.treatSpansAsBytes(sink.region.start, true);
  try {
    feedArray(sink, keys, position);
  } finally {
    exports.treatSpansAsBytes(sink.region.start, false);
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

  /** Never read: only `from` asks for it, and the foreign filters have none. */
  declare readonly size: number;

  feed(sink: HashSink): void {
    feedBatch(sink, this.keys, (_, keys, position) => {
      // A chunk at a time, so that its strings are still in the cache when they are staged.
      for (let at = 0; at < keys.length; at += CHUNK_KEYS) {
        this.#feedChunk(sink, keys.slice(at, at + CHUNK_KEYS), position + at);
      }
    });
  }

  #feedChunk(sink: HashSink, keys: unknown[], position: number): void {
    const isKryo = this.encoding.id === ENCODE_KRYO;
    let from = 0;
    for (let at = 0; at < keys.length; at++) {
      const key = keys[at];
      // Staging would turn an integer past 64 bits into a string, which Kryo takes.
      const isPlain = typeof key === "string" ? isPlainText(key) : !isKryo || typeof key !== "bigint" || bigintTag(key);
      if (isPlain) continue;
      feedPlain(sink, keys.slice(from, at), position + from);
      from = at + 1;
      if (typeof key !== "string") rejectInteger(this.encoding, key as bigint);
      if (key.length > MAX_KEY_BYTES) reject(RangeError, "key length", `at most ${MAX_KEY_BYTES} bytes`, key.length);
      feedOversized(sink, encodeText(key, this.rule));
    }
    feedPlain(sink, from === 0 ? keys : keys.slice(from), position + from);
  }
}

/** The batch as it must be fed to a kernel with this encoding. */
export function encodedKeys(encoding: Encoding, keys: Batch): Batch {
  return encoding.surrogates && !ArrayBuffer.isView(keys) ? new EncodedKeys(encoding, encoding.surrogates, keys) : keys;
}
