import { type Command, FLAG } from "../command.ts";
import { FORMAT_HELP, FORMAT_OPTIONS, formatOption, readFilter } from "../filter-file.ts";
import { Input, KEY_FILE_HELP, KEY_FILE_OPTIONS, OUTPUT_BUFFER } from "../input.ts";
import { print } from "../output.ts";

export const query: Command = {
  summary: "Print the lines that may be in a filter",
  help: `Usage: bloomery query FILTER [FILE...] [options]

With no FILE or with -, it reads standard input. As with grep, the exit status is 0 if a line
was printed, 1 if none was, and 2 after an error.

  -v, --absent       print the lines that are certainly not in the filter instead
${FORMAT_HELP}
${KEY_FILE_HELP}

Examples:
  bloomery query ids.bloom candidates.txt
  echo 42 | bloomery query ids.bloom
  echo 42 | bloomery query ids.guava --format guava --funnel long --absent
`,
  options: { absent: { ...FLAG, short: "v" }, ...FORMAT_OPTIONS, ...KEY_FILE_OPTIONS },
  async run(values, [filterPath, ...paths]) {
    if (filterPath === undefined) throw new Error("query needs a filter: bloomery query FILTER [FILE...]");
    if (filterPath === "-" && (paths.length === 0 || paths.includes("-"))) {
      throw new Error("The filter and the keys cannot both come from standard input");
    }
    const input = await Input.open(paths, values);
    input.protect("-");
    const filter = await readFilter(filterPath, formatOption(values));
    let status = 1;
    await input.each(
      "Querying",
      (batch) => batch.select(filter.containsMany(batch), !values.absent, OUTPUT_BUFFER),
      async (selected) => {
        if (selected.length === 0) return;
        status = 0;
        await print(selected);
      },
    );
    return status;
  },
};
