import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { transform } from "esbuild";

/** The fenced blocks of a page in these languages, each as `{ title, heading, code }`. */
export function examplesOf(page, languages = ["js", "ts"]) {
  const examples = [];
  let heading = "";
  for (const [, newHeading, language, code] of readFileSync(page, "utf8").matchAll(
    /^#+ (.+?)$|^```(\w*)\n(.*?)^```/gms,
  )) {
    heading = newHeading ?? heading;
    if (!languages.includes(language)) continue;
    examples.push({ title: `${page}, example ${examples.length + 1} (${heading})`, heading, code });
  }
  return examples;
}

/** A statement whose comment is a value, alone or before a colon, as in `filter.contains(1); // true: it was added`. */
const STATED_VALUE = /^( *)(?!const |let )(\S.*); \/\/ (true|false|undefined|-?[\d_.]+|"[^"]*"|\[[^\]]*\])(:.*)?$/gm;

/**
 * Runs an example against the built package in a process of its own, and rejects if it throws or a
 * stated value is wrong. `prelude` defines the names that the example takes as given.
 * Resolves to what it printed.
 */
export async function runExample(code, prelude = "") {
  const source = [
    'import { deepStrictEqual as expectStated } from "node:assert";',
    "const plain = (value) => (ArrayBuffer.isView(value) ? [...value] : value);",
    prelude,
    code.replace(STATED_VALUE, "$1expectStated(plain($2), $3);"),
    // Clients that the prelude connected would keep the process alive.
    'process.stdout.write("", () => process.exit(0));',
  ].join("\n");
  const compiled = await transform(source, { loader: "ts", target: "node20" });
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", compiled.code], {
    cwd: new URL("../..", import.meta.url),
  });
  return stdout;
}
