// Crafted filters of Guava, RedisBloom and Redisson, which have no checksums.
import { readdirSync, readFileSync } from "node:fs";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "../../src/interop/index.ts";
import { integers, range } from "../support/keys.ts";
import { resized } from "./random.ts";
import { useFile } from "./use.ts";

const MAX_CRAFTED_BYTES = 30_000;
/** A few steps of what docs/interop.md lets a small file ask for. */
const MAX_BYTES = 60 << 20;

function fixturesOf(system) {
  const folder = `test/fixtures/interop/${system}`;
  return readdirSync(folder)
    .filter((file) => file.endsWith(".bin"))
    .map((file) => readFileSync(`${folder}/${file}`));
}

const [GUAVA, REDISBLOOM] = ["guava", "redisbloom"].map(fixturesOf);
const unsigned = (bits, value) => BigInt.asUintN(bits, BigInt(Number.isFinite(value) ? Math.trunc(value) : -1));

export function guava(random) {
  let bytes = Buffer.from(random.pick(GUAVA));
  if (random.chance(0.3)) bytes[0] = random.below(3);
  if (random.chance(0.5)) bytes[1] = random.size(256) - 1;
  if (random.chance(0.6)) {
    const words = Number(unsigned(32, random.instead(bytes.readUInt32BE(2))));
    bytes.writeUInt32BE(words, 2);
    if (8 * words < MAX_CRAFTED_BYTES && random.chance(0.7)) bytes = resized(bytes, 6 + 8 * words);
  }
  if (random.chance(0.4)) bytes = random.damaged(bytes);
  const options = { funnel: random.pick(["integer", "long", "stringUtf8", "unencodedChars", "byteArray"]) };
  return useFile(random, () => ({
    open: () => GuavaFilter.import(bytes, options),
    reopen: (filter) => GuavaFilter.import(filter.export(), options),
    maxBytes: bytes.length,
  }));
}

/** The offset and the type of each field of a link. */
const LINK_FIELDS = {
  bytes: [0, 64],
  bits: [8, 64],
  count: [16, 64],
  errorRate: [24, "f64"],
  bitsPerKey: [32, "f64"],
  hashes: [40, 32],
  capacity: [44, 64],
  exponent: [52, 8],
};

function readFields(bytes, start, fields) {
  const read = (at, type) => (type === "f64" ? bytes.readDoubleLE(at) : bytes.readUIntLE(at, Math.min(type / 8, 6)));
  return Object.fromEntries(Object.entries(fields).map(([name, [at, type]]) => [name, read(start + at, type)]));
}

function writeFields(values, fields, length) {
  const bytes = Buffer.alloc(length + 8);
  for (const [name, [at, type]] of Object.entries(fields)) {
    if (type === "f64") bytes.writeDoubleLE(values[name], at);
    else bytes.writeBigUInt64LE(unsigned(type, values[name]), at);
  }
  return bytes.subarray(0, length);
}

const CHAIN_FIELDS = { count: [0, 64], links: [8, 32], options: [12, 32], expansion: [16, 32] };

function craftDump(dump, random) {
  const chain = readFields(dump, 0, CHAIN_FIELDS);
  let links = range(chain.links, (index) => readFields(dump, 20 + 53 * index, LINK_FIELDS));
  let body = dump.subarray(20 + 53 * links.length);
  if (random.chance(0.05)) {
    const tiny = { ...links[0], bytes: 8, bits: 64, capacity: 1, count: 1, exponent: 0 };
    links = range(random.pick([0, 30, 1074, 1075, 1076]), () => ({ ...tiny }));
  }
  random.repeat(3, () => {
    const link = (random.chance(0.6) ? links.at(-1) : random.pick(links)) ?? {};
    const name = random.pick(Object.keys(LINK_FIELDS));
    link[name] = random.instead(link[name]);
    if (random.chance(0.2)) return;
    // Fields that follow from the changed one are mended, which gets the change past the first checks.
    if (name === "bytes") link.bits = 8 * link.bytes;
    if (name === "errorRate" && random.chance(0.5)) link.bitsPerKey = -Math.log(link.errorRate) / Math.LN2 ** 2;
    if (name === "hashes") link.bitsPerKey = (link.hashes - 0.5) / Math.LN2;
    link.hashes = Math.ceil(Math.LN2 * link.bitsPerKey);
  });
  if (links.length > 0 && random.chance(0.4)) links.at(-1).count = links.at(-1).capacity;
  const total = (name) => links.reduce((sum, link) => sum + Number(unsigned(64, link[name])), 0);
  Object.assign(chain, { count: total("count"), links: links.length });
  if (random.chance(0.3)) chain.options = random.below(16);
  if (random.chance(0.4)) chain.expansion = random.instead(chain.expansion);
  if (random.chance(0.04)) chain[random.pick(["count", "links"])] = random.instead(links.length);
  if (total("bytes") < MAX_CRAFTED_BYTES && random.chance(0.9)) body = resized(body, total("bytes"));
  const records = links.map((link) => writeFields(link, LINK_FIELDS, 53));
  return Buffer.concat([writeFields(chain, CHAIN_FIELDS, 20), ...records, random.smeared(body)]);
}

export function redisbloom(random) {
  const dump = random.pick(REDISBLOOM);
  const bytes = random.chance(0.85) ? craftDump(dump, random) : random.damaged(dump);
  return useFile(random, () => ({
    open: () => RedisBloomFilter.import(bytes),
    reopen: (filter) => RedisBloomFilter.import(Buffer.concat(filter.exportChunks(1e5).map(([, data]) => data))),
    maxBytes: MAX_BYTES,
  }));
}

const ODD_TEXT = ["", " 7", "07", "+7", "7.0", "1e3", "0x10", "7\n", "1.0E-4", "NaN", "٧", "9".repeat(400), null];
const CODECS = ["StringCodec", "LongCodec", "IntegerCodec", "ByteArrayCodec", "Kryo5Codec"];

export function redisson(random) {
  const codec = { codec: random.pick(CODECS), integers: random.pick(["Integer", "Long"]) };
  using real = new RedissonFilter({ capacity: random.size(1000), errorRate: random.pick([0.3, 0.01, 1e-6]), ...codec });
  real.addMany(integers(0, random.size(1000) - 1));
  const fields = real.config;
  random.repeat(2, () => {
    const name = random.pick(Object.keys(real.config));
    const number = random.instead(Number(fields[name]));
    fields[name] = random.pick([`${number}`, `${number}`, number, random.pick(ODD_TEXT), undefined]);
  });
  const config = random.chance(0.2) ? new Map(Object.entries(fields)) : fields;
  const bitmap = random.pick([real.export(), real.export(), random.damaged(real.export()), null]);
  return useFile(random, () => ({
    open: () => RedissonFilter.import(bitmap, { config, ...codec }),
    reopen: (filter) => RedissonFilter.import(filter.export(), { config: filter.config, ...codec }),
    maxBytes: MAX_BYTES,
  }));
}
