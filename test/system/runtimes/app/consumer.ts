import {
  BloomFilter,
  CorruptFilterError,
  CuckooFilter,
  type Filter,
  FuseFilter,
  importFilter,
  lines,
  WindowFilter,
} from "bloomery";
import { CacheGuard } from "bloomery/guard";
import { GuavaFilter } from "bloomery/interop";

export * as redis from "bloomery/redis";

export const bloom = new BloomFilter({ capacity: 10 });
export const filters: Filter[] = [
  bloom.union(bloom),
  importFilter(bloom.export()),
  new CuckooFilter({ capacity: 10 }),
  FuseFilter.from(lines(new Uint8Array(0))),
  new WindowFilter({ window: 1000, capacity: 10 }),
];
export const flags: Uint8Array = new GuavaFilter({ capacity: 10, funnel: "long" }).addMany(new Set([1, 2n]));
export const streamed: Promise<BloomFilter> = BloomFilter.importStream(bloom.exportStream());
export const row: Promise<{ id: number } | undefined> = new CacheGuard({
  name: "rows",
  load: (id: number) => ({ id }),
}).get(1);
export const isCorrupt = (error: unknown): boolean => error instanceof CorruptFilterError;

// @ts-expect-error A bare string is one key, not a batch.
bloom.addMany("key");
// @ts-expect-error The option is misspelt.
new BloomFilter({ capacty: 10 });
// @ts-expect-error A FuseFilter is read only.
FuseFilter.from([1]).add(2);
// @ts-expect-error Internals are not published.
bloom.engine;
