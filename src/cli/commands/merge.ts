import { type Command, TEXT, textOption } from "../command.ts";
import { onFile } from "../failure.ts";
import { readBloomFilter, writeFilter } from "../filter-file.ts";
import { checkOutput } from "../output.ts";

export const merge: Command = {
  summary: "Make one Bloom filter with the keys of several",
  help: `Usage: bloomery merge FILTER FILTER... [-o FILTER]

Build every part with the same options, and with a --capacity for the keys of all the parts.

  -o, --output FILE  where to write the result (default: standard output)

Example:
  bloomery build monday.txt --capacity 1e7 -o a.bloom
  bloomery build tuesday.txt --capacity 1e7 -o b.bloom
  bloomery merge a.bloom b.bloom -o all.bloom
`,
  options: { output: { ...TEXT, short: "o" } },
  async run(values, [first, ...others]) {
    if (first === undefined) throw new Error("merge needs filters: bloomery merge FILTER FILTER... -o FILTER");
    const output = textOption(values, "output") ?? "-";
    await checkOutput(output);
    let union = await readBloomFilter(first);
    for (const path of others) {
      using earlier = union;
      using part = await readBloomFilter(path);
      union = await onFile(path, () => earlier.union(part));
    }
    await writeFilter(output, union);
  },
};
