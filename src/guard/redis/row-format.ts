// A row's key and bytes in Redis, and the messages that invalidate it. docs/guard.md specifies them; a change needs a new version in the key.
// The default build of cbor-x has `new Function`, which Next.js refuses on the edge.
import { Encoder } from "cbor-x/index-no-eval";
import type { Snapshot } from "../cache/snapshot.ts";
import type { Ident } from "../ids.ts";

/** JSON and UTF-8 can make a text six times as long, and a message in the log must stay under 64 KB. */
const MESSAGE_UNITS = 10_000;

const NEEDS_ESCAPE = /[^ !#-[\]-\ud7ff]/;

/** A row of more bytes than this is also tried with records. */
const LARGE_ROW = 2048;

const OPTIONS = { mapsAsObjects: true, variableMapSize: true, tagUint8Array: true };
const cbor = /* @__PURE__ */ new Encoder({ ...OPTIONS, useRecords: false });
/** Writes the keys of like objects once, which halves the time to decode a list of them. `cbor` reads both. */
const withRecords = /* @__PURE__ */ new Encoder({ ...OPTIONS, useRecords: true });

/** There are no braces, so that the rows of one guard spread over a cluster. */
export function rowKeys(name: string): (text: string) => string {
  const prefix = `bloomery:row1:${encodeURIComponent(name)}:`;
  return (text) => prefix + escapeText(text);
}

/** As inside a JSON string, so that texts stay apart in UTF-8. */
export function escapeText(text: string): string {
  return NEEDS_ESCAPE.test(text) ? JSON.stringify(text).slice(1, -1) : text;
}

export function encodeRow(snapshot: Snapshot): Uint8Array {
  const plain = cbor.encode(snapshot);
  const packed = plain.length > LARGE_ROW ? withRecords.encode(snapshot) : plain;
  return packed.length < plain.length ? packed : plain;
}

export function decodeRow(bytes: Uint8Array): Snapshot {
  return cbor.decode(bytes);
}

/** The ids, in as many messages as they need. */
export function* inMessages(idents: readonly Ident[]): Generator<Uint8Array> {
  for (let at = 0; at < idents.length; ) {
    const texts: string[] = [];
    for (let units = 0; at < idents.length; at++) {
      const { text } = idents[at] as Ident;
      units += text.length + 1;
      if (units > MESSAGE_UNITS && texts.length > 0) break;
      texts.push(text);
    }
    yield Buffer.from(JSON.stringify(texts));
  }
}

export function decodeMessage(bytes: Uint8Array): string[] {
  return JSON.parse(new TextDecoder().decode(bytes));
}
