// npm run bench -- [--full] [--only text] [--chart file.svg] [suite ...]
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import type { Suite } from "./harness/suite.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    full: { type: "boolean", default: false },
    only: { type: "string", default: "" },
    chart: { type: "string" },
  },
});
const known = readdirSync(new URL("suites", import.meta.url)).map((file) => basename(file, ".ts"));
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no suite "${unknown}"; the suites are ${known.join(", ")}`);

console.log(`Node ${process.versions.node} on ${cpus()[0]?.model}, ${cpus().length} cores`);
for (const name of positionals.length > 0 ? positionals : known) {
  const { suite }: { suite: Suite } = await import(`./suites/${name}.ts`);
  if (positionals.length === 0 && !suite.byDefault) {
    console.log(`\nNot run: ${suite.title} (npm run bench -- ${name})`);
    continue;
  }
  console.log(`\n## ${suite.title}`);
  await suite.run({ full: values.full, chart: values.chart, wanted: (title) => title.includes(values.only) });
}
