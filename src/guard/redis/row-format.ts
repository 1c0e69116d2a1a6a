// A row's key and bytes in Redis, and the messages that invalidate it. docs/guard.md specifies them; a change needs a new version in the key.
// The default build of cbor-x has `new Function`, which Next.js refuses on the edge.
import { Encoder } from "cbor-x/index-no-eval";
import type { Snapshot } from "../cache/snapshot.ts";
import type { Ident } from "../ids.ts";

/** JSON and UTF-8 can make a text six times as long, and a message in the log must stay under 64 KB. */
const MESSAGE_UNITS = 10_000;

const cbor = /* @__PURE__ */ new Encoder({
  useRecords: false,
  mapsAsObjects: true,
  variableMapSize: true,
  tagUint8Array: true,
});

/** There are no braces, so that the rows of one guard spread over a cluster. */
export function rowKeys(name: string): (text: string) => string {
  const prefix = `bloomery:row1:${encodeURIComponent(name)}:`;
  return (text) => prefix + escapeText(text);
}

/** As inside a JSON string, so that texts stay apart in UTF-8. */
export function escapeText(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

export function encodeRow(snapshot: Snapshot): Uint8Array {
  return cbor.encode(snapshot);
}

export function decodeRow(bytes: Uint8Array): Snapshot {
  return cbor.decode(bytes);
}

/** Splits the ids into groups that each fit one message. */
export function* inMessages(idents: readonly Ident[]): Generator<{ group: Ident[]; message: Uint8Array }> {
  for (let at = 0; at < idents.length; ) {
    const group: Ident[] = [];
    for (let units = 0; at < idents.length; at++) {
      const ident = idents[at] as Ident;
      units += ident.text.length + 1;
      if (units > MESSAGE_UNITS && group.length > 0) break;
      group.push(ident);
    }
    yield { group, message: Buffer.from(JSON.stringify(group.map(({ text }) => text))) };
  }
}

export function decodeMessage(bytes: Uint8Array): string[] {
  return JSON.parse(new TextDecoder().decode(bytes));
}
