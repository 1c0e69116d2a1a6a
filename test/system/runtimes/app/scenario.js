// What every runtime does. It imports nothing, so the package may come by import, require or URL.

const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
const fromHex = (hex) => Uint8Array.from(hex.match(/../g), (pair) => Number.parseInt(pair, 16));
const sum = (flags) => flags.reduce((total, flag) => total + flag, 0);
const range = (length, make) => Array.from({ length }, (_, index) => make(index));

const TEXTS = [
  ...range(300, (length) => "k".repeat(length)),
  ...range(100, (length) => `${"é".repeat(length % 7)}${"x".repeat(length)}日本😀`),
  "lone \ud800",
  "\udc00 lone",
  "long".repeat(100_000),
];
const INTEGERS = [...range(1500, (index) => index * 7919 - 5000), Number.MAX_SAFE_INTEGER, -(2n ** 63n)];
const KEYS = [...TEXTS, ...INTEGERS, 2n ** 70n, Uint8Array.of(0, 255, 254, 1).subarray(1)];
const ABSENT = range(2000, (index) => `absent:${index}`);

/** Half by single calls and half as a batch, since those take different routes to the kernel. */
function filled(filter, keys) {
  for (const key of keys.filter((_, index) => index % 2 === 0)) filter.add(key);
  filter.addMany(keys.filter((_, index) => index % 2 === 1));
  return filter;
}

function kinds({ core, interop }) {
  const capacity = KEYS.length;
  const now = () => 1_700_000_000_000;
  const codec = "StringCodec";
  const newRedisson = () => new interop.RedissonFilter({ capacity, errorRate: 0.01, codec });
  const writable = (create, open, keys = KEYS) => ({ keys, build: () => filled(create(), keys), open });
  return {
    bloom: writable(() => new core.BloomFilter({ capacity: 500 }), core.importFilter),
    cuckoo: writable(() => new core.CuckooFilter({ capacity }), core.importFilter),
    fuse: { keys: KEYS, build: () => core.FuseFilter.from(KEYS), open: core.importFilter },
    window: writable(
      () => new core.WindowFilter({ window: 1000, capacity, now }),
      (bytes) => core.WindowFilter.import(bytes, { now }),
    ),
    guava: writable(
      () => new interop.GuavaFilter({ capacity: TEXTS.length, errorRate: 0.01, funnel: "stringUtf8" }),
      (bytes) => interop.GuavaFilter.import(bytes, { funnel: "stringUtf8" }),
      TEXTS,
    ),
    redisbloom: writable(
      () => new interop.RedisBloomFilter({ capacity: 500 }),
      (bytes) => interop.RedisBloomFilter.import(bytes),
    ),
    redisson: writable(
      newRedisson,
      (bytes) => interop.RedissonFilter.import(bytes, { config: newRedisson().config, codec }),
      TEXTS,
    ),
  };
}

/** The export of each kind of filter, as hex. */
export function exportAll(libraries) {
  const entries = Object.entries(kinds(libraries));
  return Object.fromEntries(entries.map(([name, { build }]) => [name, toHex(build().export())]));
}

function openAll(libraries, saved) {
  return Object.entries(kinds(libraries)).map(([name, { keys, open }]) => {
    const filter = open(fromHex(saved[name]));
    const lost = keys.filter((key) => !filter.contains(key)).length + keys.length - sum(filter.containsMany(keys));
    return { name, lost, falsePositives: sum(filter.containsMany(ABSENT)) };
  });
}

async function otherRoutes({ BloomFilter, CorruptFilterError, importFilter, lines }) {
  const text = lines(new TextEncoder().encode("one\r\ntwo\none\n"));
  const filter = new BloomFilter();
  const unique = new TextDecoder().decode(text.select(filter.addMany(text), true));
  filter.addMany(Uint32Array.of(7));
  const streamed = await BloomFilter.importStream(filter.exportStream());
  let refused = false;
  try {
    importFilter(filter.export().fill(1, 100, 120));
  } catch (error) {
    refused = error instanceof CorruptFilterError;
  }
  const found = [...streamed.containsMany(["two", "7", "three"])];
  filter[Symbol.dispose]();
  return { unique, found, refused };
}

async function guarded({ CacheGuard }) {
  const rows = new Map([[1, { name: "one" }]]);
  const guard = new CacheGuard({
    name: "rows",
    load: (id) => rows.get(id),
    keys: () => rows.keys(),
    errorRate: 1e-9,
    auditRate: 0,
  });
  await guard.ready();
  await guard.insert(() => rows.set(2, { name: "two" }) && 2);
  const found = (await guard.getMany([1, 2, ...ABSENT])).flatMap((row) => row?.name ?? []);
  const { queries } = guard.stats();
  await guard.close();
  return { found, queries };
}

/** @param saved What `exportAll` gave in another runtime. */
export async function scenario(libraries, saved) {
  return {
    exported: exportAll(libraries),
    opened: openAll(libraries, saved),
    ...(await otherRoutes(libraries.core)),
    guarded: libraries.guard && (await guarded(libraries.guard)),
  };
}
