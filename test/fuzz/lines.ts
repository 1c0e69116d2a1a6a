// `lines`, `select` and `LineSplitter` beside a model made of string functions.
import { equal, match, ok } from "node:assert/strict";
import { isUtf8 } from "node:buffer";
import { BloomFilter, LineSplitter, lines } from "../../src/index.ts";
import { GuavaFilter, RedisBloomFilter, RedissonFilter } from "../../src/interop/index.ts";
import { range, sameBytes } from "../support/keys.ts";
import { SENTINELS, Sentinels } from "./sentinels.ts";
import { orError } from "./use.ts";

const TEXT = [
  "\n",
  "\n",
  "\r\n",
  "\r\r\n",
  "\r",
  "a",
  "42",
  "-7",
  "0",
  " ",
  "\0",
  "é",
  "東京",
  "🌸",
  "\ufeff",
  "key\n",
];
const NOT_TEXT = ["80", "c0af", "c3", "e69d", "eda080", "f09f8c", "f4908080", "ff", "fffe", "feff", "1f8b"];
/** Lengths around those of a vector, a chunk of keys, the first piece and the scratch area. */
const EDGES = [16, 64, 1024, 8192, 8192, 262_144];

const SIZING = { capacity: 500, errorRate: 1e-4 };
const FILTERS = [
  () => new BloomFilter(SIZING),
  () => new RedisBloomFilter(SIZING),
  () => new GuavaFilter({ ...SIZING, funnel: "unencodedChars" }),
  () => new RedissonFilter({ ...SIZING, codec: "Kryo5Codec" }),
];

function craft(random) {
  const parts = range(random.size(30) - 1, () => {
    if (random.chance(0.02)) return Buffer.from(random.pick(NOT_TEXT), "hex");
    const unit = Buffer.from(range(random.size(3), () => random.pick(TEXT)).join(""));
    const bytes = random.chance(0.1) ? random.pick(EDGES) + random.below(9) - 4 : unit.length;
    return Buffer.alloc(bytes - (bytes % unit.length), unit);
  });
  return Buffer.concat(parts);
}

/** The keys, or a pattern for the message that refuses the text. */
function model(bytes) {
  const text = bytes.toString("latin1");
  if (/^(\xff\xfe|\xfe\xff|([^\0]\0){2}|(\0[^\0]){2})/.test(text)) return /UTF-16/;
  if (text.startsWith("\x1f\x8b")) return /gzip/;
  if (!text.includes("\n") && /\r[^\r]/.test(text)) return /CR alone/;
  const rows = text.replace(/^\xef\xbb\xbf/, "").split("\n");
  if (!isUtf8(bytes)) return RegExp(`^Line ${1 + rows.findIndex((row) => !isUtf8(Buffer.from(row, "latin1")))} is not`);
  const keys = rows.map((row) => Buffer.from(row.replace(/(?<!\r)\r+$/, ""), "latin1").toString());
  return keys.filter(Boolean);
}

/** Each piece arrives in the same buffer, as from a file. */
function* split(pieces, length) {
  const splitter = new LineSplitter();
  const buffer = new Uint8Array(length);
  for (const piece of pieces) {
    buffer.set(piece);
    yield* splitter.push(buffer.subarray(0, piece.length));
    buffer.fill(0xff, 0, piece.length);
  }
  yield* splitter.end();
}

export async function text(random) {
  const bytes = craft(random);
  const keys = model(bytes);
  // A splitter judges the encoding by its first batch, which may be shorter than the sign.
  const whole = random.chance(0.5) || `${keys}` === "/UTF-16/";
  const [create, wanted, period] = [random.pick(FILTERS), random.chance(0.5), random.size(5)];
  const flagAt = (index) => (index % period === 0 ? 1 + (index % 255) : 0);
  using sentinels = new Sentinels(random.pick(SENTINELS));
  const filter = sentinels.adopt(create());
  const selected = [];
  const into = random.chance(0.5) ? new Uint8Array(random.pick([bytes.length, bytes.length + 1, 9])) : undefined;
  let count = 0;
  const error = await orError([TypeError], () => {
    for (const batch of whole ? [lines(bytes)] : split(random.cut(bytes), bytes.length)) {
      const flags = filter.addMany(batch).map(() => flagAt(count++));
      equal(batch.size, flags.length);
      selected.push(batch.select(flags, wanted, into).slice());
    }
  });
  sentinels.check();
  if (keys instanceof RegExp) {
    match(error?.message ?? "accepted", keys);
    return false;
  }
  equal(error, undefined);
  equal(count, keys.length);
  const expected = keys.filter((_, index) => flagAt(index) > 0 === wanted).map((key) => `${key}\n`);
  ok(sameBytes(Buffer.concat(selected), Buffer.from(expected.join(""))), "select gave other lines");
  const reference = sentinels.adopt(create());
  reference.addMany(keys);
  ok(sameBytes(filter.export(), reference.export()), "the lines gave another filter than their keys");
  return true;
}
