declare module "bloomfilter" {
  export class BloomFilter {
    static withTargetError(capacity: number, errorRate: number): BloomFilter;
    m: number;
    add(key: string | number): void;
    test(key: string | number): boolean;
  }
}
