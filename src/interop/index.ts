export { type Funnel, GuavaFilter, type GuavaInfo, type GuavaOptions } from "./guava.ts";
export type { ForeignInfo } from "./java-filter.ts";
export { type RedisBloomChunk, RedisBloomFilter, type RedisBloomInfo } from "./redisbloom.ts";
export type { RedisBloomOptions } from "./redisbloom-chain.ts";
export { RedissonFilter, type RedissonImportOptions, type RedissonInfo, type RedissonOptions } from "./redisson.ts";
export type { Codec, CodecOptions } from "./redisson-codec.ts";
export type { RedissonConfig } from "./redisson-config.ts";
export type { SizeOptions } from "./saved.ts";
