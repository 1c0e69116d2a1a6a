import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  BloomFilter,
  CorruptFilterError,
  CuckooFilter,
  FilterFullError,
  FuseFilter,
  IncompatibleFilterError,
  importFilter,
  WindowFilter,
} from "../../src/index.ts";
import { integers, range, sameBytes, thrownBy, VARIED_KEYS } from "../support/keys.ts";
import { KINDS } from "../support/kinds.ts";
import { readContainer, writeContainer } from "../support/specification.ts";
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

function exercise(bytes, isWindow) {
  let time = 2500;
  const filter = isWindow ? WindowFilter.import(bytes, { now: () => time }) : importFilter(bytes);
  const neighbour = BloomFilter.from(range(100));
  const before = neighbour.export();
  for (let round = 0; round < 4; round++, time += 250) {
    filter.containsMany(integers(0, 400));
    filter.deleteMany?.(integers(100 * round, 300));
    try {
      filter.addMany?.(integers(0, 400));
    } catch (error) {
      expect(error).toBeInstanceOf(FilterFullError);
    }
    const info = filter.info();
    expect(info.bytes).toBeLessThan(100 * bytes.length);
    expect(info.count).toBeGreaterThanOrEqual(0);
  }
  expect(sameBytes(neighbour.export(), before)).toBe(true);
  expect(importFilter(filter.export())).toBeInstanceOf(filter.constructor);
  filter.dispose();
  neighbour.dispose();
}

test.each([
  ["cuckoo", () => CuckooFilter.from([...KEYS, ...range(100, (index) => index % 23)])],
  ["fuse", () => FuseFilter.from(KEYS)],
  ["window", () => busyWindow({})],
])("a crafted %s file with valid checksums gives a working filter or an error", (name, build) => {
  const file = readContainer(build().export());
  const special = [0, -1, 1, 2, 3, 0.5, 31, 64, 2 ** 18, 2 ** 31, 2 ** 32 - 1, 2 ** 50, 1e-17, 1e-300, NaN, Infinity];
  const value = fc.oneof(fc.constantFrom(...special), fc.nat(600));
  const edits = fc.array(fc.tuple(fc.nat(file.parameters.length), value), { maxLength: 2 });
  // Counted from the end, where a cuckoo filter lists its counters.
  const place = fc.oneof(fc.nat(40), fc.nat(file.payload.length - 1));
  const smears = fc.array(fc.tuple(place, fc.constantFrom(1, 1, 4, 1000), fc.constantFrom(0, 1, 0x55, 0xff)), {
    maxLength: 2,
  });
  let opened = 0;
  const property = fc.property(edits, smears, (parameterEdits, payloadEdits) => {
    const parameters = [...file.parameters];
    const payload = Buffer.from(file.payload);
    for (const [index, replacement] of parameterEdits) parameters[index] = replacement;
    for (const [back, length, byte] of payloadEdits)
      payload
        .subarray(-1 - back)
        .subarray(0, length)
        .fill(byte);
    const bytes = writeContainer({ ...file, parameters, payload });
    try {
      importFilter(bytes).dispose();
    } catch (error) {
      expect(error).toBeInstanceOf(CorruptFilterError);
      return;
    }
    exercise(bytes, name === "window");
    opened++;
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
  expect(opened).toBeGreaterThan(200);
});
