// The saved form of every filter kind. docs/format.md specifies it.
import { HEAD_BYTES, TEXT } from "../../assembly/layout.ts";
import { checkBytes } from "../arguments.ts";
import { Engine, type FilterExports } from "../engine.ts";
import { CorruptFilterError, IncompatibleFilterError } from "../errors.ts";
import type { SeededExports } from "../keys/hashed.ts";
import type { Kernel } from "../memory/kernel.ts";
import { MAX_FILTER_BYTES, type Region } from "../memory/region.ts";
import { anyArena } from "../memory/slab.ts";

/** 0x89 "BLM", read little-endian. The high first byte does not survive being treated as text. */
const MAGIC = 0x4d4c4289;
const VERSION = 1;
const HASH_ID = 1;
const PREFIX_BYTES = 24;
const CHECKSUM_BYTES = 8;
const MAX_PARAMETERS = 4096;
/** The checksum chains over pieces of this size, so that a stream needs only one at a time. */
const PIECE_BYTES = 1 << 18;
/** A kind's id is its index here plus one. */
const KIND_NAMES = ["bloom", "cuckoo", "fuse", "window"] as const;

/** The exports of a kernel whose filter is saved in this form. */
export interface SavedExports extends FilterExports, SeededExports {
  checksum(previous: bigint, start: number, length: number): bigint;
}

/** A filter's state besides its payload, which follows the head in its region. */
export interface Header {
  seed: number;
  parameters: number[];
  payloadBytes: number;
}

export interface Kind<Filter, Exports extends SavedExports = SavedExports> {
  name: (typeof KIND_NAMES)[number];
  kernel: Kernel<Exports>;
  /** The memory that the filter needs after its payload. */
  trailingBytes(header: Header): number;
  /** Makes a filter of an engine that holds the payload. The header may be crafted, so check all of it. */
  restore(header: Header, engine: Engine<Exports>): Filter;
}

export function corrupt(cause: string): never {
  throw new CorruptFilterError(`Cannot import the filter: ${cause}`);
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

function headerChecksum(kernel: Kernel<SavedExports>, header: Uint8Array): bigint {
  const arena = anyArena();
  arena.text.set(header);
  return arena.exportsOf(kernel).checksum(0n, TEXT, header.length - CHECKSUM_BYTES);
}

function headerBytes(parameterCount: number): number {
  return PREFIX_BYTES + 8 * parameterCount + CHECKSUM_BYTES;
}

/** The saved form in order, as views that must be copied before anything else runs. */
export function* writePieces(kind: Kind<unknown>, header: Header, region: Region): Generator<Uint8Array, void> {
  const { seed, parameters, payloadBytes } = header;
  const bytes = new Uint8Array(headerBytes(parameters.length));
  const fields = viewOf(bytes);
  fields.setUint32(0, MAGIC, true);
  bytes.set([VERSION, 0, KIND_NAMES.indexOf(kind.name) + 1, HASH_ID], 4);
  fields.setUint32(8, seed, true);
  fields.setUint32(12, parameters.length, true);
  fields.setBigUint64(16, BigInt(payloadBytes), true);
  for (const [index, value] of parameters.entries()) fields.setFloat64(PREFIX_BYTES + 8 * index, value, true);
  let sum = headerChecksum(kind.kernel, bytes);
  fields.setBigInt64(bytes.length - CHECKSUM_BYTES, sum, true);
  yield bytes;
  for (let at = 0; at < payloadBytes; at += PIECE_BYTES) {
    const piece = region.view(HEAD_BYTES + at, Math.min(PIECE_BYTES, payloadBytes - at));
    sum = region.arena.exportsOf(kind.kernel).checksum(sum, piece.byteOffset, piece.length);
    yield piece;
  }
  fields.setBigInt64(0, sum, true);
  yield bytes.subarray(0, CHECKSUM_BYTES);
}

export function exportBytes(kind: Kind<unknown>, header: Header, region: Region): Uint8Array {
  const bytes = new Uint8Array(headerBytes(header.parameters.length) + header.payloadBytes + CHECKSUM_BYTES);
  let at = 0;
  for (const piece of writePieces(kind, header, region)) {
    bytes.set(piece, at);
    at += piece.length;
  }
  return bytes;
}

type Kinds<Filter> = readonly [Kind<Filter>, ...Kind<Filter>[]];

function* readHeader<Filter>(kinds: Kinds<Filter>): Generator<Uint8Array, [Kind<Filter>, Header, bigint]> {
  const prefix = new Uint8Array(PREFIX_BYTES);
  yield prefix;
  const start = viewOf(prefix);
  if (start.getUint32(0, true) !== MAGIC) corrupt("the bytes do not start like a bloomery filter");
  const version = start.getUint16(4, true);
  if (version !== VERSION) corrupt(`it has format version ${version}, and this release reads version ${VERSION}`);
  const count = start.getUint32(12, true);
  if (count > MAX_PARAMETERS) corrupt("its header is damaged");

  const bytes = new Uint8Array(headerBytes(count));
  bytes.set(prefix);
  yield bytes.subarray(PREFIX_BYTES);
  const fields = viewOf(bytes);
  const sum = headerChecksum(kinds[0].kernel, bytes);
  const payloadBytes = Number(fields.getBigUint64(16, true));
  if (sum !== fields.getBigInt64(bytes.length - CHECKSUM_BYTES, true) || payloadBytes > MAX_FILTER_BYTES) {
    corrupt("its header is damaged");
  }
  const name = KIND_NAMES[fields.getUint8(6) - 1];
  if (!name || bytes[7] !== HASH_ID) corrupt(`this release does not know kind ${bytes[6]} with hash ${bytes[7]}`);
  const kind = kinds.find((candidate) => candidate.name === name);
  if (!kind) {
    throw new IncompatibleFilterError(
      `The bytes hold a ${name} filter, not a ${kinds[0].name} filter; use importFilter`,
    );
  }
  const parameters = [...new Float64Array(bytes.buffer, PREFIX_BYTES, count)];
  return [kind, { seed: fields.getUint32(8, true), parameters, payloadBytes }, sum];
}

/**
 * Reads a filter by yielding each place that the next bytes of input must fill.
 * @param inputBytes The input's length, where it is known.
 */
export function* readPieces<Filter>(kinds: Kinds<Filter>, inputBytes?: number): Generator<Uint8Array, Filter> {
  let [kind, header, sum] = yield* readHeader(kinds);
  const { payloadBytes } = header;
  const savedBytes = headerBytes(header.parameters.length) + payloadBytes + CHECKSUM_BYTES;
  if ((inputBytes ?? savedBytes) !== savedBytes) corrupt(`it has ${inputBytes} bytes instead of ${savedBytes}`);

  const overhead = HEAD_BYTES + kind.trailingBytes(header);
  // A stream earns its memory by delivering bytes, so a false length allocates little.
  let reserved = Math.min(payloadBytes, inputBytes ?? PIECE_BYTES);
  const engine = new Engine(kind.kernel, overhead + reserved);
  try {
    for (let at = 0; at < payloadBytes; at += PIECE_BYTES) {
      if (at === reserved) {
        reserved = Math.min(payloadBytes, 64 * reserved);
        engine.grow(overhead + reserved);
      }
      const piece = engine.region.view(HEAD_BYTES + at, Math.min(PIECE_BYTES, payloadBytes - at));
      yield piece;
      sum = engine.exports.checksum(sum, piece.byteOffset, piece.length);
    }
    const stored = new Uint8Array(CHECKSUM_BYTES);
    yield stored;
    if (sum !== viewOf(stored).getBigInt64(0, true)) corrupt("its checksum does not match");
    engine.exports.seedHash(engine.region.start, header.seed);
    return kind.restore(header, engine);
  } catch (error) {
    engine.dispose();
    throw error;
  }
}

export function importBytes<Filter>(kinds: Kinds<Filter>, input: Uint8Array | ArrayBuffer): Filter {
  const bytes = checkBytes("bytes", input);
  const reader = readPieces(kinds, bytes.length);
  for (let at = 0; ; ) {
    const { done, value } = reader.next();
    if (done) return value;
    if (at + value.length > bytes.length) corrupt(`it is cut short after ${bytes.length} bytes`);
    value.set(bytes.subarray(at, at + value.length));
    at += value.length;
  }
}
