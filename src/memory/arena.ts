import { HEAP, OVERREAD_BYTES, TEXT, TEXT_BYTES } from "../../assembly/layout.ts";
import { instantiate, type Kernel, unavailable } from "./kernel.ts";

const PAGE_BYTES = 65536;

function pagesFor(heapBytes: number): number {
  return Math.ceil((HEAP + heapBytes + OVERREAD_BYTES) / PAGE_BYTES);
}

function allocationError(heapBytes: number, cause: unknown): Error {
  if (!globalThis.WebAssembly) return unavailable(cause);
  return new RangeError(`Could not allocate ${heapBytes} bytes of WebAssembly memory for a filter`, { cause });
}

/** One linear memory, with its views and the kernels that run on it. */
export class Arena {
  // Growth detaches the views, so read them from here after anything that may allocate.
  declare bytes: Uint8Array;
  declare int32: Int32Array;
  declare float64: Float64Array;
  declare uint64: BigUint64Array;
  /** The TEXT area. */
  declare text: Uint8Array;
  readonly #memory: WebAssembly.Memory;
  readonly #instances = new Map<Kernel<unknown>, unknown>();

  constructor(heapBytes: number) {
    try {
      this.#memory = new WebAssembly.Memory({ initial: pagesFor(heapBytes) });
    } catch (error) {
      throw allocationError(heapBytes, error);
    }
    this.#makeViews();
  }

  exportsOf<Exports>(kernel: Kernel<Exports>): Exports {
    const instances = this.#instances;
    return (instances.get(kernel) ?? instances.set(kernel, instantiate(kernel, this.#memory)).get(kernel)) as Exports;
  }

  grow(heapBytes: number): void {
    try {
      this.#memory.grow(pagesFor(heapBytes) - this.bytes.length / PAGE_BYTES);
    } catch (error) {
      throw allocationError(heapBytes, error);
    }
    this.#makeViews();
  }

  #makeViews(): void {
    const { buffer } = this.#memory;
    this.bytes = new Uint8Array(buffer);
    this.int32 = new Int32Array(buffer, 0, HEAP / 4);
    this.float64 = new Float64Array(buffer, 0, HEAP / 8);
    this.uint64 = new BigUint64Array(buffer, 0, HEAP / 8);
    this.text = new Uint8Array(buffer, TEXT, TEXT_BYTES);
  }
}
