import { BloomFilter } from "bloomery";

/** A call site that has seen one memory and one key type is faster than any real program's. */
export function useEveryRoute(): void {
  const others = [100, 100_000, 20_000_000].map((capacity) => new BloomFilter({ capacity }));
  const bytes = new Uint8Array(12);
  for (let index = 0; index < 20_000; index++) {
    const keys = [index, `key:${index}`, `clé ${index}`.repeat(5), BigInt(index), bytes];
    for (const filter of others) {
      for (const key of keys) filter.add(key) === filter.contains(key);
      if (index % 100 === 0) filter.containsMany(keys);
    }
  }
}
