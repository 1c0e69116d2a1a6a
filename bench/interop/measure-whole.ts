// Operations on a whole foreign filter, in turns with Guava.
import { GuavaFilter } from "bloomery/interop";
import { bestTime } from "../harness/timing.ts";
import { filled, SUBJECTS, startJava } from "./subjects.ts";

/** Nanoseconds for each operation, for "Guava" and for each subject that has it. */
export type Times = Record<string, Record<string, number>>;

const ROUNDS = 6;

export async function measure({ size }: { size: number }): Promise<Times> {
  const repeats = Math.ceil(2e7 / (size + 2000));
  const subjects = Object.entries(SUBJECTS).map(([name, { create, opener }]) => {
    const filter = filled(create(size, 0.01, "long"), size);
    const [bytes, other, open] = [filter.export(), filter.clone(), opener(filter)];
    const operations: Record<string, () => unknown> = {
      create: () => create(size, 0.01, "long"),
      info: () => filter.info(),
      clone: () => filter.clone(),
      export: () => filter.export(),
      import: () => open(bytes),
      ...(filter instanceof GuavaFilter && { union: () => filter.union(other as GuavaFilter) }),
    };
    return { name, filter, operations };
  });
  const [{ filter, operations: all }] = subjects as [(typeof subjects)[number]];
  const java = startJava(filter, "long");
  const times: Times = {};
  for (const operation of Object.keys(all)) {
    const best: Record<string, number> = {};
    const note = (name: string, time: number): number => (best[name] = Math.min(best[name] ?? Infinity, time));
    for (let round = 0; round < ROUNDS; round++) {
      note("Guava", Number(await java.time(operation, repeats)) / repeats);
      for (const { name, operations } of subjects) {
        const work = operations[operation];
        const repeated = (): void => {
          for (let done = 0; done < repeats; done++) work?.();
        };
        if (work) note(name, bestTime(repeats, 1, repeated));
      }
    }
    times[operation] = best;
  }
  java.stop();
  return times;
}
