/** The address of the first byte that does not belong to well-formed UTF-8, or `end`. */
export function firstInvalidByte(at: usize, end: usize): usize {
  while (at < end) {
    const lead = <u32>load<u8>(at);
    if (lead < 0x80) {
      at += ctz(i8x16.bitmask(v128.load(at)) | 0x10000);
      continue;
    }
    const length = clz(~(lead << 24));
    if (lead < 0xc2 || lead > 0xf4 || at + length > end) return at;
    const rest = load<u32>(at, 1) & (0xffffff >> (32 - 8 * length));
    if ((rest & 0xc0c0c0) != <u32>0x808080 >> (32 - 8 * length)) return at;
    // Overlong forms, surrogates and code points past U+10FFFF show in the first two bytes.
    const prefix = (lead << 8) | (rest & 0xff);
    if (prefix - 0xe080 < 0x20 || prefix - 0xeda0 < 0x20 || prefix - 0xf080 < 0x10 || prefix >= 0xf490) return at;
    at += length;
  }
  return end;
}
