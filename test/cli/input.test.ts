import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { MarkRemover } from "../../src/cli/joined-files.ts";
import { BloomFilter } from "../../src/index.ts";
import { range, sameBytes } from "../support/keys.ts";
import { asLines, folderWith } from "./run.ts";

// Long enough to span several reads.
const keys = ["café", "€5", "42", ...range(120_000, (index) => `clé ${index}`)];
const clean = asLines(keys);
const windows = `\ufeff${keys.join("\r\n")}\r\n`;

test.each([
  ["Notepad", windows, ""],
  ["empty lines and no last newline", `\n${keys.join("\n\n")}`, ""],
  ["PowerShell", Buffer.from(windows, "utf16le"), "--encoding utf-16le"],
  ["big-endian UTF-16", Buffer.from(windows, "utf16le").swap16(), "--encoding utf-16be"],
  ["Excel's ANSI", Buffer.from(clean.replace("€", "\x80"), "latin1"), "--encoding windows-1252"],
])("%s gives the filter and the answers of a clean file", (_, file, flags) => {
  const folder = folderWith({ file });
  expect(folder.run(`build file -o filter ${flags}`).stderr).toBe("");
  expect(sameBytes(folder.read("filter"), BloomFilter.from(keys).export())).toBe(true);
  expect(folder.run(`query filter ${flags}`, file).stdout === clean).toBe(true);
});

test.each([
  [/UTF-16.*--encoding/, Buffer.from(windows, "utf16le"), ""],
  [/gzip/, gzipSync(clean), ""],
  [
    /Line 120004 is not valid UTF-8.*--encoding/,
    Buffer.concat([Buffer.from(clean), Buffer.from("café", "latin1")]),
    "",
  ],
  [/CR alone/, keys.join("\r"), ""],
  [/not utf-16le/, Buffer.from(windows, "utf16le").swap16(), "--encoding utf-16"],
  [/not windows-1252/, windows, "--encoding latin1"],
  [/in quotes/, 'id\r\n"1"\r\n"2"\r\n', ""],
  [/end in a separator/, "1;;\n2;;\n3;;\n4;;\n", ""],
  [/decimal point/, "id\n1001.0\n1002.0\n", ""],
  [/have columns/, "id,Remarks\n1001,checked\n1002,\n", ""],
  [/hosts file/, "# Ads\n0.0.0.0 ads.example\n0.0.0.0 evil.example # phishing\n", ""],
  [/padded/, " id \n----\n  1\n  2\n(2 rows)\n", ""],
  [/padded/, "+----+\n| id |\n+----+\n|  1 |\n+----+\n", ""],
  [/Line 2 is longer than the limit of 16 MiB/, `a\n${"k".repeat(17 << 20)}`, ""],
])("refuses with %s instead of misreading", (cause, file, flags) => {
  const folder = folderWith({ file, filter: BloomFilter.from([]).export() });
  for (const command of ["build file -o out", "query filter file"]) {
    const { status, stderr } = folder.run(`${command} ${flags}`);
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^bloomery: file: [^\n]+\n$/)]);
    expect(stderr).toMatch(cause);
  }
  expect(folder.list()).toEqual(["file", "filter"]);
});

test("a .csv file must be one column with no quotes", () => {
  const folder = folderWith({
    "wide.csv": "id,name\n1,a\n2,b\n",
    "some.csv": 'name\na\n"b, c"\nd\n',
    "ids.csv": "id\n1\n2\n",
    pairs: "1,a\n2,b\n3,c\n",
  });
  for (const name of ["wide.csv", "some.csv"])
    expect(folder.run(`build ${name}`).stderr).toContain("columns or quotes");
  expect(folder.run("build ids.csv pairs -o out").status).toBe(0);
});

test("files joined by cat give the filter of the files", () => {
  const folder = folderWith({ a: windows, b: "\ufeffx\n\uff21\ufeff\n" });
  expect(folder.shell("cat a b a | bloomery build -o joined && bloomery build a b a -o apart").status).toBe(0);
  expect(sameBytes(folder.read("joined"), folder.read("apart"))).toBe(true);
  expect(BloomFilter.import(folder.read("joined")).containsMany(["x", "\uff21\ufeff"])).toEqual(Uint8Array.of(1, 1));
});

test("byte-order marks go wherever the chunks are cut", () => {
  const bytes = Buffer.from("\ufeffa\n\ufeff\ufeffb\ufeff\n\uff21\n\ufefe");
  for (const [first, second] of range(bytes.length ** 2, (index) => [index % bytes.length, index / bytes.length])) {
    const remover = new MarkRemover();
    const chunks = [bytes.subarray(0, first), bytes.subarray(first).subarray(0, second)];
    chunks.push(bytes.subarray(first + chunks[1].length));
    const parts = chunks.map((chunk, index) => remover.push(chunk, index === 2));
    expect(`${Buffer.concat(parts)}`).toBe("a\nb\ufeff\n\uff21\n\ufefe");
  }
});

test("--verbatim takes quotes as part of the keys", () => {
  const folder = folderWith({ file: '"1"\n"2"\n"3"\n' });
  folder.run("build file -o filter --verbatim");
  expect(BloomFilter.import(folder.read("filter")).contains('"2"')).toBe(true);
});

test("an endless line is refused", () => {
  expect(folderWith().run("dedupe /dev/zero").stderr).toContain("/dev/zero: Line 1 is longer than the limit");
});

test("without a temporary folder, a pipe needs --capacity", () => {
  const build = (flags) => folderWith().shell(`echo a | TMPDIR=/missing bloomery build -o out ${flags}`).stderr;
  expect([build(""), build("--capacity 5")]).toEqual([expect.stringMatching(/\/missing.*TMPDIR/), ""]);
});
