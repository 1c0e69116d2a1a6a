import { instantiateSync } from "@assemblyscript/loader";

/** A WebAssembly module with the exports `Exports`, as hex until its first use. */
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

function compile(hex: string): WebAssembly.Module {
  const bytes = new ArrayBuffer(hex.length / 2);
  const view = new DataView(bytes);
  // Eight bytes at a time, which saves a millisecond at start-up. The last eight overlap those before.
  for (let next = 0; next < hex.length; next += 16) {
    const at = Math.min(next, hex.length - 16);
    view.setBigUint64(at / 2, BigInt(`0x${hex.slice(at, at + 16)}`));
  }
  try {
    return new WebAssembly.Module(bytes);
  } catch (cause) {
    throw unavailable(cause);
  }
}

export function instantiate<Exports>(kernel: Kernel<Exports>, memory: WebAssembly.Memory): Exports {
  if (typeof kernel.source === "string") kernel.source = compile(kernel.source);
  // The instance's own exports skip the loader's wrappers, which cost time on every call.
  return instantiateSync(kernel.source, { env: { memory } }).instance.exports as Exports;
}
