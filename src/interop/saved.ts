// What the readers of the three formats share.
import { checkBytes, reject } from "../arguments.ts";
import { CorruptFilterError } from "../errors.ts";

export function damaged(system: string, cause: string): never {
  throw new CorruptFilterError(`Cannot import the ${system} filter: ${cause}`);
}

/** A client that is not asked for bytes decodes its replies as UTF-8, which cannot be undone. */
export function checkStored(name: string, value: unknown): Uint8Array {
  if (typeof value !== "string") return checkBytes(name, value);
  const rule = "binary data, which a string has already spoiled (read it as a Buffer, as getBuffer and callBuffer do)";
  return reject(TypeError, name, rule, value);
}

/** Our own saved form starts with 0x89 "BLM". */
export function refuseNative(system: string, bytes: Uint8Array): void {
  if (bytes[0] === 0x89 && bytes[1] === 0x42 && bytes[2] === 0x4c && bytes[3] === 0x4d) {
    damaged(system, "the bytes hold one of bloomery's own filters; use importFilter");
  }
}
