// The saved form through web streams, one piece in memory at a time.
import { checkBytes, reject } from "../arguments.ts";
import type { Region } from "../memory/region.ts";
import { corrupt, type Header, type Kind, readPieces, writePieces } from "./container.ts";

/** Only for kinds whose payload stays valid when it is read while keys are added. */
export function exportStream(kind: Kind<unknown>, header: Header, region: Region): ReadableStream<Uint8Array> {
  // The stream must finish even if its filter is cleared, moved or disposed first.
  region.pinned = true;
  const pieces = writePieces(kind, header, region);
  return new ReadableStream({
    pull(controller) {
      const { done, value } = pieces.next();
      if (done) controller.close();
      else controller.enqueue(value.slice());
    },
  });
}

export async function importStream<Filter>(kind: Kind<Filter>, stream: ReadableStream<Uint8Array>): Promise<Filter> {
  if (!stream?.getReader) reject(TypeError, "stream", "a web ReadableStream (see Readable.toWeb)", stream);
  const input = stream.getReader();
  const reader = readPieces([kind]);
  let chunk: Uint8Array = new Uint8Array(0);
  const refill = async (): Promise<boolean> => {
    while (chunk.length === 0) {
      const { done, value } = await input.read();
      if (done) return false;
      chunk = checkBytes("each chunk", value);
    }
    return true;
  };
  try {
    for (;;) {
      const { done, value } = reader.next();
      if (done) return (await refill()) ? corrupt("more bytes follow its end") : value;
      for (let at = 0; at < value.length; ) {
        if (!(await refill())) corrupt("it is cut short");
        const part = chunk.subarray(0, value.length - at);
        value.set(part, at);
        at += part.length;
        chunk = chunk.subarray(part.length);
      }
    }
  } catch (error) {
    // Lets the source close its file or connection. A source that failed itself rejects this too.
    input.cancel(error).catch(() => {});
    throw error;
  }
}
