// One small adapter per library, each at its own defaults for a 1% rate.
import type { Batch } from "bloomery";
import { useEveryRoute } from "../harness/busy-program.ts";

export const ERROR_RATE = 0.01;

type PlainKey = string | number;

export interface Subject {
  add(key: PlainKey): unknown;
  has(key: PlainKey): boolean;
  /** Only for a library with batches of its own. */
  addMany?(keys: Batch): unknown;
  hasMany?(keys: Batch): Uint8Array;
  bits(): number | undefined;
}

export interface Library {
  /** The most keys to give it, where a million would take minutes. */
  maxKeys?: number;
  load(): Promise<(capacity: number) => Subject>;
}

export const LIBRARIES = {
  bloomery: {
    async load() {
      const { BloomFilter } = await import("bloomery");
      useEveryRoute();
      return (capacity) => {
        const filter = new BloomFilter({ capacity });
        return {
          add: (key) => filter.add(key),
          has: (key) => filter.contains(key),
          addMany: (keys) => filter.addMany(keys),
          hasMany: (keys) => filter.containsMany(keys),
          bits: () => filter.info().bits,
        };
      };
    },
  },
  bloomfilter: {
    async load() {
      const { BloomFilter } = await import("bloomfilter");
      return (capacity) => {
        const filter = BloomFilter.withTargetError(capacity, ERROR_RATE);
        return { add: (key) => filter.add(key), has: (key) => filter.test(key), bits: () => filter.m };
      };
    },
  },
  mnemonist: {
    maxKeys: 50_000,
    async load() {
      const { BloomFilter } = await import("mnemonist");
      return (capacity) => {
        const filter = new BloomFilter({ capacity, errorRate: ERROR_RATE });
        return {
          add: (key) => filter.add(`${key}`),
          has: (key) => filter.test(`${key}`),
          bits: () => 8 * (filter as unknown as { data: Uint8Array }).data.length,
        };
      };
    },
  },
  "bloom-filters": {
    maxKeys: 5000,
    async load() {
      const { BloomFilter } = await import("bloom-filters");
      return (capacity) => {
        const filter = BloomFilter.create(capacity, ERROR_RATE);
        return { add: (key) => filter.add(`${key}`), has: (key) => filter.has(`${key}`), bits: () => filter.size };
      };
    },
  },
  Set: {
    async load() {
      return () => {
        const set = new Set<PlainKey>();
        return { add: (key) => set.add(key), has: (key) => set.has(key), bits: () => undefined };
      };
    },
  },
} satisfies Record<string, Library>;

export type LibraryName = keyof typeof LIBRARIES;
