import { describe, expect, test } from "vitest";
import { CuckooFilter, FuseFilter, IncompatibleFilterError, WindowFilter } from "../../src/index.ts";
import { range, thrownBy, VARIED_KEYS } from "../support/keys.ts";
import { KINDS } from "../support/kinds.ts";
import { readContainer } from "../support/specification.ts";
import { cuckooAdds, fuseContains, windowContains } from "./specification.ts";

const KEYS = [...VARIED_KEYS, ...range(300)];
const PROBES = [...VARIED_KEYS, ...range(700)];

function busyWindow(options) {
  let time = 1234;
  const filter = new WindowFilter({ window: 1000, capacity: 40, now: () => time, ...options });
  for (const keys of [KEYS.slice(0, 10), KEYS.slice(10, 300), KEYS.slice(290)]) {
    time += 400;
    filter.addMany(keys);
  }
  return filter;
}

describe.each([0.3, 0.02, 1e-4, 1e-9])("a reader written from the specification, at a rate of %d", (errorRate) => {
  test("counts a cuckoo filter's adds", () => {
    const filter = CuckooFilter.from([...KEYS, ...range(200, (index) => index % 23)], { errorRate, seed: 7 });
    const file = readContainer(filter.export());
    const deletions = (key) => {
      using copy = CuckooFilter.import(filter.export());
      return copy.deleteMany(range(30, () => key)).indexOf(0);
    };
    expect(PROBES.map((key) => cuckooAdds(file, key))).toEqual(PROBES.map(deletions));
  });

  test("answers as a fuse filter does, with and without a salt", () => {
    const salts = new Set();
    for (let seed = 0; seed < 8; seed++) {
      const filter = FuseFilter.from(KEYS, { errorRate, seed });
      const file = readContainer(filter.export());
      salts.add(file.parameters[5] > 0);
      expect(PROBES.map((key) => fuseContains(file, key))).toEqual(PROBES.map((key) => filter.contains(key)));
    }
    expect(salts.size).toBe(2);
  });

  test("answers as a window filter does at each time", () => {
    const bytes = busyWindow({ errorRate, seed: 7 }).export();
    const file = readContainer(bytes);
    for (const time of [0, 2749, 2750, 3250, 3500]) {
      const filter = WindowFilter.import(bytes, { now: () => time });
      expect(PROBES.map((key) => windowContains(file, key, time))).toEqual(PROBES.map((key) => filter.contains(key)));
    }
  });
});

test.each(KINDS)("another class says that the bytes hold a $name filter", ({ name, Class, build }) => {
  const bytes = build([1], {}).export();
  for (const other of KINDS.filter((kind) => kind.Class !== Class)) {
    const error = thrownBy(() => other.Class.import(bytes));
    expect(error).toBeInstanceOf(IncompatibleFilterError);
    expect(error.message).toContain(`hold a ${name} filter`);
  }
});
