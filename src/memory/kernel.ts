import { instantiateSync } from "@assemblyscript/loader";

/** A WebAssembly module with the exports `Exports`, as base64 until its first use. */
export interface Kernel<Exports> {
  source: string | WebAssembly.Module;
  /** Never set: it ties the type of the exports to the module. */
  readonly exports?: Exports;
}

export function instantiate<Exports>(kernel: Kernel<Exports>, memory: WebAssembly.Memory): Exports {
  if (typeof kernel.source === "string") {
    kernel.source = new WebAssembly.Module(Uint8Array.from(atob(kernel.source), (byte) => byte.charCodeAt(0)));
  }
  // The instance's own exports skip the loader's wrappers, which cost time on every call.
  return instantiateSync(kernel.source, { env: { memory } }).instance.exports as Exports;
}
