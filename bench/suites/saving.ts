import { BloomFilter } from "bloomery";
import type { Suite } from "../harness/suite.ts";
import { figure, printTable } from "../harness/table.ts";
import { bestTime } from "../harness/timing.ts";

export const suite: Suite = {
  title: "Export and import beside a plain copy",
  byDefault: true,
  async run({ full }) {
    const rows = [1e4, 1e6, ...(full ? [1e7, 1e8] : [])].map((capacity) => {
      const filter = BloomFilter.from(new Uint32Array(capacity).map((_, index) => index));
      const bytes = filter.export();
      const repeats = Math.ceil(1e7 / bytes.length);
      const speed = (work: () => unknown): string =>
        figure(
          1 /
            bestTime(repeats * bytes.length, 5, () => {
              for (let repeat = 0; repeat < repeats; repeat++) work();
            }),
        );
      return [
        figure(capacity),
        figure(bytes.length),
        speed(() => filter.export()),
        speed(() => BloomFilter.import(bytes)),
        speed(() => bytes.slice()),
      ];
    });
    printTable("Gigabytes per second", [["Keys", "Bytes", "export", "import", "Plain copy"], ...rows]);
  },
};
