/** The two's complement value that the last successful parseDecimal read. */
export let parsedInteger: u64 = 0;

/** Whether the text is exactly how an integer from -2^63 to 2^64 - 1 prints. */
@inline export function parseDecimal(start: usize, length: usize): bool {
  const end = start + length;
  const negative = load<u8>(start) == 0x2d;
  let at = start + <usize>negative;
  if (at >= end || (load<u8>(at) == 0x30 && length != 1)) return false;
  let magnitude: u64 = 0;
  do {
    const digit = <u64>(<u32>load<u8>(at) - 0x30);
    if (digit > 9) return false;
    if (magnitude >= u64.MAX_VALUE / 10 && (magnitude > u64.MAX_VALUE / 10 || digit > 5)) return false;
    magnitude = magnitude * 10 + digit;
  } while (++at < end);
  parsedInteger = negative ? 0 - magnitude : magnitude;
  return !negative || magnitude <= (<u64>1) << 63;
}
