import { readFileSync } from "node:fs";

export const fixture = (path) => new Uint8Array(readFileSync(new URL(`../fixtures/interop/${path}`, import.meta.url)));
export const json = (path) => JSON.parse(new TextDecoder().decode(fixture(path)));
export const hex = (bytes) => Buffer.from(bytes).toString("hex");
export const fromHex = (text) => new Uint8Array(Buffer.from(text, "hex"));
export const utf8 = (text) => new TextEncoder().encode(text);

const lists = json("keys.json");
const READERS = { string: String, bytes: fromHex, int32: Number, int64: BigInt };

/** The keys of the named lists, then those that the rule generates. */
export function keysOf({ lists: names = [], rule }, keyType) {
  const generated = Array.from({ length: rule?.count ?? 0 }, (_, index) => {
    const text = `${rule.prefix ?? ""}${BigInt(rule.start) + BigInt(index) * BigInt(rule.step)}`;
    return keyType === "bytes" ? utf8(text) : READERS[keyType](text);
  });
  return [...names.flatMap((name) => lists[name].map((key) => READERS[keyType](key))), ...generated];
}

/** The positions of the answers that equal `wanted`. */
export function positions(answers, wanted) {
  return [...answers].flatMap((answer, index) => (Number(answer) === wanted ? [index] : []));
}

/** The two ways in which keys reach a kernel. */
export const ROUTES = {
  batch: { add: (filter, keys) => filter.addMany(keys), contains: (filter, keys) => filter.containsMany(keys) },
  single: {
    add: (filter, keys) => keys.map((key) => filter.add(key)),
    contains: (filter, keys) => keys.map((key) => filter.contains(key)),
  },
};

/** The numbers of the set bits, where bit `j` is at `j ^ bitOrder` counted from the lowest bit of the first byte. */
export function setBitsOf(bytes, bitOrder) {
  const found = [];
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] === 0) continue;
    for (let bit = 0; bit < 8; bit++) if (bytes[at] & (1 << bit)) found.push(Number(BigInt(8 * at + bit) ^ bitOrder));
  }
  return found.sort((a, b) => a - b);
}
