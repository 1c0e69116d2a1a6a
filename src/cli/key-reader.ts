// Turns one input's chunks into batches of keys.
import { LineSplitter, type Lines } from "../index.ts";
import { checkBareKeys } from "./bare-keys.ts";
import { MarkRemover } from "./joined-files.ts";

// `checkBareKeys` looks at the first keys, as soon as there are a few.
const MIN_SAMPLE_KEYS = 4;
const MAX_SAMPLE_KEYS = 50;

export interface TextOptions {
  encoding: string | undefined;
  verbatim: boolean;
}

export class KeyReader {
  readonly #name: string;
  readonly #splitter = new LineSplitter();
  readonly #marks = new MarkRemover();
  readonly #decoder: TextDecoder | undefined;
  /** The first keys, until they have been checked. */
  #sample: string[] | undefined;
  #started = false;

  constructor(name: string, { encoding, verbatim }: TextOptions) {
    this.#name = name;
    const decoder = new TextDecoder(encoding, { fatal: true });
    this.#decoder = decoder.encoding === "utf-8" ? undefined : decoder;
    this.#sample = verbatim ? undefined : [];
  }

  push(chunk: Buffer, isLast = false): Generator<Lines, void> {
    return this.#checked(this.#splitter.push(this.#marks.push(this.#toUtf8(chunk, !isLast), isLast)));
  }

  *end(): Generator<Lines, void> {
    yield* this.push(Buffer.alloc(0), true);
    yield* this.#checked(this.#splitter.end());
    this.#checkSample();
  }

  #toUtf8(chunk: Buffer, stream: boolean): Buffer {
    if (!this.#decoder) return chunk;
    const text = this.#decoder.decode(chunk, { stream });
    // A byte-order mark of another encoding, as this one reads it.
    if (!this.#started && /^(\ufffe|ÿþ|þÿ|ï»¿)/.test(text)) {
      throw new Error(`Its byte-order mark says that it is not ${this.#decoder.encoding}`);
    }
    this.#started ||= text !== "";
    return Buffer.from(text);
  }

  *#checked(batches: Iterable<Lines>): Generator<Lines, void> {
    for (const batch of batches) {
      if (this.#sample) {
        const first = batch.select(new Uint8Array(batch.size).fill(1, 0, MAX_SAMPLE_KEYS), true);
        this.#sample.push(...Buffer.from(first).toString().split("\n").slice(0, -1));
        if (this.#sample.length >= MIN_SAMPLE_KEYS) this.#checkSample();
      }
      yield batch;
    }
  }

  #checkSample(): void {
    checkBareKeys(this.#name, this.#sample ?? []);
    this.#sample = undefined;
  }
}
