// Runs the manual's self-contained examples. A line that ends in a comment with a value must give that value.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inNewProcess } from "./support/child.ts";

const examples = ["README.md", "docs/api.md"].flatMap((page) =>
  [...readFileSync(page, "utf8").matchAll(/```js\n(.*?)```/gs)].map(([, code], index) => [page, index + 1, code]),
);

test.each(examples)("%s, example %d", (_page, _number, code) => {
  const recording = code.replace(/^(.+); \/\/ (true|false|\d+|".*").*$/gm, "results.push([$1, $2]);");
  const results = inNewProcess(`const results = [];\n${recording}\nconsole.log(JSON.stringify(results));`);
  expect(results.length).toBeGreaterThan(0);
  expect(results.map(([actual]) => actual)).toEqual(results.map(([, stated]) => stated));
});
