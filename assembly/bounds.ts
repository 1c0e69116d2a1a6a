// Only in the debug kernels, where scripts/check-accesses.ts puts `checkAccess` before every load
// and store. Besides the scratch areas, one call into a kernel may touch one filter's region.
import { HEAP } from "./layout";

/** The start of the region that holds these bytes. It throws if none does, or if the call has used another. */
@external("bounds", "startOfRegion")
declare function startOfRegion(first: f64, end: f64, startInUse: f64): f64;
@external("bounds", "endOfLastRegion")
declare function endOfLastRegion(): f64;

let regionStart: i64 = 0;
let regionEnd: i64 = 0;

export function beginCall(): void {
  regionStart = regionEnd = 0;
}

/** Exported only so that it is not inlined into every access. */
export function useRegionAt(first: i64, end: i64): void {
  regionStart = <i64>startOfRegion(<f64>first, <f64>end, <f64>regionStart);
  regionEnd = <i64>endOfLastRegion();
}

/** Returns the address, so that it can stand between an access and its operand. */
export function checkAccess(address: usize, offset: u32, bytes: u32): usize {
  const first = <i64>address + <i64>offset;
  const end = first + <i64>bytes;
  if (end > <i64>HEAP && (first < regionStart || end > regionEnd)) useRegionAt(first, end);
  return address;
}
