import {
  accessSync,
  constants,
  existsSync,
  fstatSync,
  fsyncSync,
  realpathSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { open, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { onFile } from "./failure.ts";
import { cleanUpOnSignal } from "./signals.ts";

type Contents = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

// Each write's callback gets its error. Without a listener, the stream would throw it as well.
process.stdout.on("error", () => {});

const printsToFile = fstatSync(1).isFile();

/** Resolves once the system has taken the data. */
export function print(data: string | Uint8Array): Promise<void> {
  return onFile("standard output", async () => {
    // On a file, process.stdout takes a write that a full disk cut short for a success.
    if (printsToFile) return writeFileSync(1, data);
    await new Promise<void>((resolve, reject) =>
      process.stdout.write(data, (error) => (error ? reject(error) : resolve())),
    );
  });
}

/** Resolves once what was printed to a file is on its disk. */
export function flushOutput(): Promise<void> {
  return onFile("standard output", () => (printsToFile ? fsyncSync(1) : undefined));
}

/** Fails now, instead of after a long build, if `writeWhole` could not write there. */
export async function checkOutput(path: string): Promise<void> {
  if (path === "-") {
    if (process.stdout.isTTY) throw new Error("A filter is binary; name a file with -o, or redirect the output");
    return;
  }
  await onFile(path, () => {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error("is a directory");
    accessSync(existing ? path : dirname(path), constants.W_OK);
  });
}

async function replaceFile(path: string, contents: Contents, existing: Stats | undefined): Promise<void> {
  const temporary = join(dirname(path), `.${basename(path).slice(0, 40)}.${process.pid}.${Date.now()}`);
  const discard = (): void => rmSync(temporary, { force: true });
  const stopWatching = cleanUpOnSignal(discard);
  try {
    const file = await open(temporary, "wx", existing?.mode);
    try {
      if (existing) await file.chmod(existing.mode);
      await writeFile(file, contents);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } finally {
    discard();
    stopWatching();
  }
}

/** Writes a file whole or not at all. "-" is standard output. */
export async function writeWhole(path: string, contents: Contents): Promise<void> {
  if (path === "-") {
    for await (const piece of contents) await print(piece);
    return;
  }
  await onFile(path, () => {
    if (!existsSync(path)) return replaceFile(path, contents, undefined);
    const existing = statSync(path);
    // Renaming would replace a device or a named pipe, and would cut a link from its target.
    return existing.isFile() ? replaceFile(realpathSync(path), contents, existing) : writeFile(path, contents);
  });
}
