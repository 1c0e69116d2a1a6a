// Keys and ways of calling that no path was tuned to.
import type { Key } from "bloomery";
import { makeKeys } from "../harness/keys.ts";

export interface Input {
  /** Key number `index`. Equal numbers give equal keys. */
  key(index: number): Key;
  /** Made anew inside each timed pass, because a first use flattens a concatenated string. */
  fresh?: boolean;
  errorRate?: number;
  /** The filter starts this small, and grows. */
  startCapacity?: number;
  /** Keys go to this many filters in turn. */
  filters?: number;
  /** The most keys in a pass. */
  maxKeys?: number;
}

const encoder = new TextEncoder();
const flat = (text: string): string => JSON.parse(JSON.stringify(text));
const short = (index: number): string => flat(`user:${index}`);
const uuid = (index: number): string => makeKeys("uuid", index, 1)[0] as string;

/** The digits of `index`, as characters from `first` on. */
function spelt(index: number, first: number, radix: number, length: number): string {
  return String.fromCodePoint(
    ...Array.from({ length }, (_, place) => first + (Math.floor(index / radix ** place) % radix)),
  );
}

const MIXED = [(index: number) => index, short, BigInt, uuid, (index: number) => encoder.encode(short(index))];

export const INPUTS = {
  "CJK, 4 characters": { key: (index) => spelt(index, 0x4e00, 997, 4) },
  "CJK, 24 characters": { key: (index) => spelt(index, 0x4e00, 7, 24) },
  "Emoji, 5": { key: (index) => spelt(index, 0x1f600, 64, 5) },
  "Accents, josé.123456": { key: (index) => flat(`josé.${index}`) },
  "Decimal text": { key: (index) => flat(`${4e9 + 7 * index}`) },
  "Concatenated strings": { key: (index) => `tenant/eu-west/user:${index}`, fresh: true },
  "Sliced strings": { key: (index) => flat(`GET /products/${1e9 + index}/reviews HTTP/1.1`).slice(4, -9) },
  "1 KB strings": { key: (index) => flat(`${index}`.padStart(1024, "lorem ipsum ")), maxKeys: 10_000 },
  "Integers over 2^32": { key: (index) => 2 ** 40 + index },
  Bigints: { key: (index) => 2n ** 60n + BigInt(index) },
  "Byte keys, 16": { key: (index) => encoder.encode(`${index}`.padStart(16, "k")) },
  "Mixed types": { key: (index) => (MIXED[index % MIXED.length] as Input["key"])(index) },
  "user:123456": { key: short },
  "user:123456 at 1e-6": { key: short, errorRate: 1e-6 },
  "user:123456, grown from 10": { key: short, startCapacity: 10 },
  "user:123456, 1,000 filters in turn": { key: short, filters: 1000 },
} satisfies Record<string, Input>;

export type InputName = keyof typeof INPUTS;
