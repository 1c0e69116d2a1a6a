import { BYTES, CHUNK_KEYS, FLAGS, REPORT, TAG_SPAN, TAGS, VALUES } from "../layout";
import { firstInvalidByte } from "../utf8";

const LINE_FEED: i8 = 0x0a;
const CARRIAGE_RETURN: u8 = 0x0d;

@inline function lineFeedsIn(bytes: v128, lineFeeds: v128): u64 {
  return <u64><u32>i8x16.bitmask(i8x16.eq(bytes, lineFeeds));
}

/**
 * Stages the lines that end within the text as keys, and returns their number. At REPORT it
 * leaves three u32: the bytes that they took up, how many of those are valid UTF-8, and the
 * number of line feeds in them.
 */
export function splitLines(start: usize, length: usize): usize {
  const end = start + length;
  // Blanked so that the last vectors see no line feeds left from earlier text.
  memory.fill(end, 0, 64);
  const lineFeeds = i8x16.splat(LINE_FEED);
  let allBits = i64x2.splat(0);
  let count: usize = 0;
  let lineEnds: u32 = 0;
  let line = start;
  for (let at = start; at < end && count < <usize>CHUNK_KEYS; at += 64) {
    const a = v128.load(at);
    const b = v128.load(at, 16);
    const c = v128.load(at, 32);
    const d = v128.load(at, 48);
    allBits = v128.or(allBits, v128.or(v128.or(a, b), v128.or(c, d)));
    let found =
      lineFeedsIn(a, lineFeeds) |
      (lineFeedsIn(b, lineFeeds) << 16) |
      (lineFeedsIn(c, lineFeeds) << 32) |
      (lineFeedsIn(d, lineFeeds) << 48);
    for (; found != 0 && count < <usize>CHUNK_KEYS; found &= found - 1) {
      const lineFeed = at + <usize>ctz(found);
      let keyEnd = lineFeed;
      // A loop, because CRLF written in text mode on Windows becomes CR CR LF.
      while (load<u8>(keyEnd - 1) == CARRIAGE_RETURN && keyEnd > line) keyEnd--;
      store<i32>(count << 2, TAG_SPAN, TAGS);
      store<u32>(count << 3, line, VALUES);
      store<u32>(count << 3, keyEnd - line, VALUES + 4);
      count += <usize>(keyEnd > line);
      line = lineFeed + 1;
      lineEnds++;
    }
  }
  store<u32>(REPORT, line - start);
  store<u32>(REPORT, (i8x16.bitmask(allBits) == 0 ? line : firstInvalidByte(start, line)) - start, 4);
  store<u32>(REPORT, lineEnds, 8);
  return count;
}

/** Writes the staged lines whose flag is as wanted to BYTES, and returns their total length. */
export function selectLines(count: usize, wanted: bool): usize {
  let out = <usize>BYTES;
  for (let index: usize = 0; index < count; index++) {
    if ((load<u8>(index, FLAGS) != 0) != wanted) continue;
    const line = <usize>load<u32>(index << 3, VALUES);
    const length = <usize>load<u32>(index << 3, VALUES + 4);
    // memory.copy is a call into the engine, which costs more than a short line does.
    for (let at: usize = 0; at < length; at += 16) v128.store(out + at, v128.load(line + at));
    store<i8>(out + length, LINE_FEED);
    out += length + 1;
  }
  return out - BYTES;
}
