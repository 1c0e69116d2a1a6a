// Turns one input's chunks into batches of keys.
import { LineSplitter, type Lines } from "../index.ts";

// `checkNotTable` looks at the first keys, as soon as there are a few.
const MIN_SAMPLE_KEYS = 4;
const MAX_SAMPLE_KEYS = 50;

const TABLE_SIGNS: [pattern: RegExp, sign: string][] = [
  [/^".*"[,;\t]*$/, "are in quotes"],
  [/[,;\t]$/, "end in a separator"],
  [/^ | $|^[|+].*[|+]$|^[-+]+$|^\(\d+ rows?\)$/, "are padded like a table's rows"],
];

/** Keys saved with a table's decoration would go into a filter without a word, and never be found. */
function checkNotTable(sample: string[]): void {
  // The first line may be a header, saved in another style.
  const rows = sample.slice(1);
  const sign = rows.length >= 2 && TABLE_SIGNS.find(([pattern]) => rows.every((row) => pattern.test(row)))?.[1];
  if (sign) {
    throw new Error(
      `The lines ${sign}, such as ${JSON.stringify(rows[0]?.slice(0, 60))}. Export one bare key per line (psql -At, mysql -N), or pass --verbatim if these are the keys`,
    );
  }
}

export interface TextOptions {
  encoding: string | undefined;
  verbatim: boolean;
}

export class KeyReader {
  readonly #splitter = new LineSplitter();
  readonly #decoder: TextDecoder | undefined;
  /** The first keys, until they have been checked. */
  #sample: string[] | undefined;
  #started = false;

  constructor({ encoding, verbatim }: TextOptions) {
    const decoder = new TextDecoder(encoding, { fatal: true });
    this.#decoder = decoder.encoding === "utf-8" ? undefined : decoder;
    this.#sample = verbatim ? undefined : [];
  }

  push(chunk: Uint8Array): Generator<Lines, void> {
    return this.#checked(this.#splitter.push(this.#toUtf8(chunk, true)));
  }

  *end(): Generator<Lines, void> {
    yield* this.#checked(this.#splitter.push(this.#toUtf8(new Uint8Array(0), false)));
    yield* this.#checked(this.#splitter.end());
    this.#checkSample();
  }

  #toUtf8(chunk: Uint8Array, stream: boolean): Uint8Array {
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
    checkNotTable(this.#sample ?? []);
    this.#sample = undefined;
  }
}
