import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { BloomFilter } from "../../index.ts";
import { type Command, numberOption, TEXT, textOption, type Values } from "../command.ts";
import { causeOf } from "../failure.ts";
import { readFilter, writeFilter } from "../filter-file.ts";
import { ENCODING_HELP, Input } from "../input.ts";
import { checkOutput, flushOutput, print } from "../output.ts";
import { cleanUpOnSignal } from "../signals.ts";

const DEFAULT_ERROR_RATE = 1e-9;
/** Where the number of lines is open, a start of about 600 kB spares most of the growth. */
const OPEN_ENDED_CAPACITY = 100_000;
/** How long a signal waits for a reader to take the lines in flight. */
const LAST_WRITE_MS = 1000;

async function openFilter(values: Values, input: Input, state: string | undefined): Promise<BloomFilter> {
  const errorRate = numberOption(values, "error-rate");
  const capacity = numberOption(values, "capacity");
  if (state !== undefined && existsSync(state)) {
    const filter = await readFilter(state);
    const { kind, errorRate: saved } = filter.info();
    if (!(filter instanceof BloomFilter)) throw new Error(`${state}: holds a ${kind} filter, not a bloom filter`);
    if (saved > (errorRate ?? DEFAULT_ERROR_RATE)) {
      throw new Error(
        `${state}: was made with --error-rate ${saved}; pass that to accept it, or start a new state file`,
      );
    }
    return filter;
  }
  const atLeast = state !== undefined || !input.isFiles ? OPEN_ENDED_CAPACITY : 1;
  return new BloomFilter({
    errorRate: errorRate ?? DEFAULT_ERROR_RATE,
    capacity: capacity ?? Math.max(atLeast, input.isFiles ? input.count() : 0),
  });
}

export const dedupe: Command = {
  summary: "Print each line the first time that it is seen",
  help: `Usage: bloomery dedupe [FILE...] [options]

With no FILE or with -, it reads standard input. Lines keep their order; empty ones are dropped.
A false positive of the filter drops a line that is new, so the default rate is 1e-9: at most
about one new line in a billion is lost. That takes about 6 bytes for each line of a file.

  --state FILE       remember lines between runs. It is saved at the end of input and on Ctrl-C,
                     and only ever holds lines that were written out
  --error-rate RATE  the share of new lines that may be lost (default: 1e-9)
  --capacity LINES   the distinct lines to size a new filter for; past that it grows
${ENCODING_HELP}

Examples:
  bloomery dedupe urls.txt > distinct.txt
  tail -f access.log | bloomery dedupe --state seen.bloom
`,
  options: { state: TEXT, "error-rate": TEXT, capacity: TEXT, encoding: TEXT },
  async run(values, paths) {
    const state = textOption(values, "state");
    if (state === "-") throw new Error("--state must be a file");
    // Lines are only compared with each other, so quotes and padding do no harm.
    const input = await Input.open(paths, { ...values, verbatim: true });
    input.protect("-");
    if (state !== undefined) {
      await checkOutput(state);
      input.protect(state);
    }
    const filter = await openFilter(values, input, state);

    // The filter holds only lines that were written out exactly when this has resolved.
    let written = Promise.resolve();
    // Once a signal has come, the run waits here for the process to end.
    let paused: Promise<never> | undefined;
    // Ctrl-C in a pipeline also ends the input, so the signal and the end may both ask for this.
    let saving: Promise<void> | undefined;
    const save = async (): Promise<void> => {
      // A power cut must not leave lines in the state that never reached the disk.
      if (state !== undefined) saving ??= flushOutput().then(() => writeFilter(state, filter));
      await saving;
    };
    cleanUpOnSignal(async () => {
      paused = new Promise(() => {});
      if (state === undefined) return;
      try {
        if (await Promise.race([written.then(() => true), setTimeout(LAST_WRITE_MS, false)])) await save();
      } catch (error) {
        console.error(`bloomery: ${causeOf(error)}`);
      }
    });
    await input.each(
      "Deduplicating",
      (batch) => {
        if (!paused) written = print(batch.select(filter.addMany(batch), true));
      },
      () => paused ?? written,
    );
    await paused;
    await save();
  },
};
