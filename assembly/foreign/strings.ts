// Staging measures a chunk's strings only if one is not ASCII, and only then can one hold a lone
// surrogate. Noting that spares the facade a look at every string.
import { measureStrings as measure } from "../keys";

let measured = false;

export function measureStrings(count: usize, length: usize): bool {
  measured = true;
  return measure(count, length);
}

/** Whether all strings staged since the last call were ASCII. */
export function sawOnlyAscii(): bool {
  const ascii = !measured;
  measured = false;
  return ascii;
}
