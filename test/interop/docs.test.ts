// The examples that need no server.
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { GuavaFilter } from "../../src/interop/index.ts";
import { examplesOf, runExample } from "../support/doc-examples.ts";

const examples = examplesOf("docs/interop.md").filter(({ code }) => !code.includes("bloomery/redis"));

test("each system has one", () => {
  expect(examples.map(({ heading }) => heading)).toEqual(["Guava", "RedisBloom", "Redisson"]);
});

test.each(examples)("$title", async ({ heading, code }) => {
  const folder = mkdtempSync(join(tmpdir(), "bloomery-docs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "users.bin");
  copyFileSync("test/fixtures/interop/guava/empty.bin", file);
  await runExample(code, `process.chdir(${JSON.stringify(folder)});`);
  expect(GuavaFilter.import(readFileSync(file), { funnel: "long" }).info().count).toBe(heading === "Guava" ? 1 : 0);
});
