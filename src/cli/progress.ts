const REDRAW_MS = 100;
const BAR_WIDTH = 24;
const CLEAR_LINE = "\r\x1b[K";

/** A line on standard error that shows how much input has been read, if that is a terminal. */
export class Progress {
  readonly #label: string;
  readonly #totalBytes: number | undefined;
  readonly #enabled: boolean;
  #bytes = 0;
  #drawnAt = -Infinity;

  /** `printsLines`: the command prints as it reads, so a bar would garble a terminal that shows both. */
  constructor(label: string, totalBytes: number | undefined, printsLines: boolean) {
    this.#label = label;
    this.#totalBytes = totalBytes;
    this.#enabled = process.stderr.isTTY && !(printsLines && process.stdout.isTTY);
  }

  advance(bytes: number): void {
    this.#bytes += bytes;
    if (!this.#enabled || performance.now() < this.#drawnAt + REDRAW_MS) return;
    this.#drawnAt = performance.now();
    let bar = "";
    if (this.#totalBytes) {
      const share = Math.min(1, this.#bytes / this.#totalBytes);
      bar = `[${"#".repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH, ".")}] ${Math.floor(100 * share)}% `;
    }
    process.stderr.write(`${CLEAR_LINE}${this.#label} ${bar}${(this.#bytes / 1e6).toFixed(1)} MB`);
  }

  clear(): void {
    if (this.#drawnAt > -Infinity) process.stderr.write(CLEAR_LINE);
  }
}
