import { expect, test } from "vitest";
import { examplesOf, runExample } from "./support/doc-examples.ts";

const examples = ["README.md", "docs/api.md"].flatMap((page) => examplesOf(page));

test.each(examples)("$title", async ({ code }) => {
  await expect(runExample(code)).resolves.toBe("");
});

test("an example that states a wrong value fails", async () => {
  await expect(runExample("1 + 1; // 3: it is not")).rejects.toThrow("AssertionError");
});
