import { isolated } from "../harness/isolate.ts";
import type { Suite } from "../harness/suite.ts";
import { figure, printTable } from "../harness/table.ts";
import { INPUTS, type Job, ROUTES, type Times } from "../interop/measure-keys.ts";
import type * as whole from "../interop/measure-whole.ts";
import { SUBJECTS, type SubjectName } from "../interop/subjects.ts";

const NAMES = Object.keys(SUBJECTS) as SubjectName[];

function keyRows(input: string, size: number, full: boolean): string[][] {
  const job: Job = { input, size, subjects: NAMES, passes: full ? 15 : 5 };
  const times = isolated<Times>(new URL("../interop/measure-keys.ts", import.meta.url), job);
  const guava = times.Guava as number[];
  const leads = (ours: number[] = []): string =>
    ours.map((time, at) => (Number(guava[at]) / time).toFixed(1)).join(" / ");
  return NAMES.map((name, index) => [
    ...(index === 0 ? [input, guava.map(Math.round).join(" / ")] : ["", ""]),
    name,
    ...Object.keys(ROUTES).map((route) => leads(times[`${name}, ${route}`])),
  ]);
}

export const suite: Suite = {
  title: "The filters of other systems, beside Guava on the JVM",
  byDefault: false,
  async run({ full, wanted }) {
    for (const size of [10, 1e4, 1e6, 1e7]) {
      const inputs = Object.keys(INPUTS).filter((input) => wanted(`${input}; keys ${size};`));
      if (inputs.length === 0) continue;
      printTable(`${figure(size)} keys: our lead over Guava as add / hit / miss`, [
        ["Keys", "Guava, ns", "Filter", "One call", "Array", "Packed", "Generator", "Batches of 3"],
        ...inputs.flatMap((input) => keyRows(input, size, full)),
      ]);
    }
    for (const size of [10, 1e4, 1e7].filter((size) => wanted(`whole ${size};`))) {
      const times = isolated<whole.Times>(new URL("../interop/measure-whole.ts", import.meta.url), { size });
      printTable(`A filter of ${figure(size)} keys: microseconds`, [
        ["Operation", "Guava", ...NAMES],
        ...Object.entries(times).map(([operation, best]) => [
          operation,
          ...["Guava", ...NAMES].map((name) => (best[name] ? figure(best[name] / 1000) : "")),
        ]),
      ]);
    }
  },
};
