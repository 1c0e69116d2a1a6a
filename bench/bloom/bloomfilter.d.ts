declare module "bloomfilter" {
  export class BloomFilter {
    constructor(buckets: ArrayLike<number>, hashes: number);
    static withTargetError(capacity: number, errorRate: number): BloomFilter;
    static fromJSON(json: string): BloomFilter;
    static union(first: BloomFilter, second: BloomFilter): BloomFilter;
    static intersection(first: BloomFilter, second: BloomFilter): BloomFilter;
    m: number;
    k: number;
    buckets: Uint32Array;
    add(key: string | number | bigint): void;
    test(key: string | number | bigint): boolean;
    /** An estimate of the keys. */
    size(): number;
    error(): number;
  }
}
