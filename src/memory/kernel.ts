import { instantiateSync } from "@assemblyscript/loader";
import { withChecks } from "#checks";

/** A WebAssembly module with the exports `Exports`, as text until its first use. */
export interface Kernel<Exports> {
  source: string | WebAssembly.Module;
  /** Never set: it ties the type of the exports to the module. */
  readonly exports?: Exports;
}

/** The one error for an environment that lacks WebAssembly or forbids it. */
export function unavailable(cause: unknown): Error {
  return new Error(
    "bloomery needs WebAssembly with SIMD, which is missing or forbidden here. " +
      "In a browser, add 'wasm-unsafe-eval' to script-src in the Content-Security-Policy. " +
      "In Node, run without --jitless. On an edge platform, bundle with the workerd or edge-light condition.",
    { cause },
  );
}

/** Undoes `asText` of scripts/build-kernels.ts. */
function compile(text: string): WebAssembly.Module {
  const bytes = new Uint8Array(text.length);
  let length = 0;
  for (let at = 0; at < text.length; ) {
    const digit = text.charCodeAt(at++) - 40;
    bytes[length++] = (digit < 0 ? text.charCodeAt(at++) - 40 - 87 * digit : digit) - 3;
  }
  try {
    return new WebAssembly.Module(bytes.subarray(0, length));
  } catch (cause) {
    throw unavailable(cause);
  }
}

export function instantiate<Exports>(kernel: Kernel<Exports>, memory: WebAssembly.Memory): Exports {
  if (typeof kernel.source === "string") kernel.source = compile(kernel.source);
  // The instance's own exports skip the loader's wrappers, which cost time on every call.
  return instantiateSync(kernel.source, withChecks({ env: { memory } })).instance.exports as Exports;
}
