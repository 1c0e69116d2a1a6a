import { BloomFilter } from "../../index.ts";
import { type Command, FLAG, numberOption, TEXT } from "../command.ts";
import { printReport } from "../report.ts";

export const plan: Command = {
  summary: "Show how large a Bloom filter would be",
  help: `Usage: bloomery plan --capacity KEYS [options]

  --capacity KEYS    the number of distinct keys
  --error-rate RATE  the false-positive rate (default: 0.01)
  --json             print JSON

Example:
  bloomery plan --capacity 1e8 --error-rate 0.001
`,
  options: { capacity: TEXT, "error-rate": TEXT, json: FLAG },
  async run(values, operands) {
    const capacity = numberOption(values, "capacity");
    if (capacity === undefined || operands.length > 0) {
      throw new Error("plan takes options only: bloomery plan --capacity KEYS [--error-rate RATE]");
    }
    const errorRate = numberOption(values, "error-rate") ?? 0.01;
    await printReport({ capacity, errorRate, ...BloomFilter.plan({ capacity, errorRate }) }, values.json === true);
  },
};
