import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const DECLARATION = /^(export |declare |abstract )*(class|const|function|interface|type) \w/;
/** Not those whose literal value says it all. */
const MEMBER = /^ {4}(?!#private|private |protected |readonly name = "|kind: ")[\w[]/;

/** The declarations and members of a file of types that no doc comment precedes. An overload shares the one before it. */
function undocumented(text) {
  const lines = text.split("\n");
  const nameOf = (line) => line.split(/[(<]/)[0];
  let hasMembers = false;
  return lines.filter((line, index) => {
    if (DECLARATION.test(line)) hasMembers = / (class|interface) /.test(` ${line}`);
    else if (!hasMembers || !MEMBER.test(line)) return false;
    const before = lines[index - 1] ?? "";
    return !before.endsWith("*/") && nameOf(before) !== nameOf(line);
  });
}

test("every name and member in the published types has a doc comment", () => {
  const files = readdirSync("dist/types/src", { recursive: true }).filter((file) => file.endsWith(".d.cts"));
  const missing = files.flatMap((file) =>
    undocumented(readFileSync(`dist/types/src/${file}`, "utf8")).map((line) => `${file}: ${line.trim()}`),
  );
  expect(files.length).toBeGreaterThan(0);
  expect(missing).toEqual([]);
});

test("a bare name or member is noticed", () => {
  const text = "export interface A {\n    /** Said. */\n    said: 1;\n    bare(): void;\n}";
  expect(undocumented(text)).toEqual(["export interface A {", "    bare(): void;"]);
});
