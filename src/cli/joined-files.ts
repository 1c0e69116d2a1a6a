const FIRST_BYTE = 0xef;

/** `cat` leaves each file's byte-order mark at the start of a line, where it would spoil a key. */
export class MarkRemover {
  /** The last byte that was passed on, and then the start of what may be a mark, as Latin-1. */
  #before = "\n";

  push(chunk: Buffer, isLast: boolean): Uint8Array {
    if (this.#before.length === 1 && !chunk.includes(FIRST_BYTE)) {
      this.#before = chunk.toString("latin1", chunk.length - 1) || this.#before;
      return chunk;
    }
    const text = (this.#before + chunk.toString("latin1")).replace(/\n(\xef\xbb\xbf)+/g, "\n");
    const held = isLast ? 0 : (/\n(\xef\xbb?)$/.exec(text.slice(-3))?.[1]?.length ?? 0);
    this.#before = text.slice(-1 - held);
    return Buffer.from(text.slice(1, text.length - held), "latin1");
  }
}
