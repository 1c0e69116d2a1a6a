import { expect, test } from "vitest";
import { BloomFilter } from "../../src/index.ts";
import { integers, ones, range, thrownBy } from "../support/keys.ts";

test("an iterator may use, grow and dispose filters while its batch runs", () => {
  const filter = new BloomFilter({ capacity: 10, errorRate: 1e-6 });
  function* keys() {
    for (let index = 0; index < 5000; index++) {
      if (index % 100 === 0) {
        BloomFilter.from(range(500, String), { capacity: 10 }).dispose();
        filter.addMany(integers(1000 * index, 300));
      }
      yield `key ${index}`;
    }
  }
  expect(ones(filter.addMany(keys()))).toBe(5000);
  expect(ones(filter.containsMany(range(5000, (index) => `key ${index}`)))).toBe(5000);
});

test("a batch whose filter is disposed under it throws, and writes nowhere", () => {
  const filter = new BloomFilter();
  const successors = [];
  function* keys() {
    yield "first";
    filter.dispose();
    successors.push(new BloomFilter());
    yield "second";
  }
  expect(() => filter.addMany(keys())).toThrow(/disposed/);
  expect(successors[0].info().count).toBe(0);
});

test("an iterator may yield one buffer again and again", () => {
  function* keys() {
    const buffer = Buffer.alloc(4);
    for (let index = 0; index < 3000; index++) {
      buffer.write(`${1000 + index}`);
      yield buffer;
    }
  }
  expect(ones(BloomFilter.from(keys()).containsMany(integers(1000, 3000)))).toBe(3000);
});

test("keys that an iterator yielded before it failed are added", () => {
  const filter = new BloomFilter();
  function* keys() {
    yield* ["a", "b"];
    throw new Error("the cursor broke");
  }
  expect(thrownBy(() => filter.addMany(keys()))).toMatchObject({
    message: "the cursor broke",
    results: new Uint8Array([1, 1]),
  });
  expect(filter.contains("b")).toBe(true);
});

test("a key past the stated limit is refused", () => {
  const filter = new BloomFilter();
  for (const key of [new Uint8Array(2 ** 28 + 1), "k".repeat(2 ** 28 + 1)]) {
    expect(() => filter.add(key)).toThrow(/key length must be at most 268435456 bytes/);
  }
});

test("a batch of a few keys answers and fails as a long one does", () => {
  const options = { capacity: 10, errorRate: 1e-6, maxBytes: 512 };
  const keys = range(400, (index) => (index % 2 ? index : `key ${index >> 2}`));
  const whole = thrownBy(() => new BloomFilter(options).addMany(keys));
  const filter = new BloomFilter(options);
  const answers = [];
  const last = thrownBy(() => {
    for (let at = 0; at < keys.length; at += 3) answers.push(...filter.addMany(keys.slice(at, at + 3)));
  });
  expect(last.name).toBe("FilterFullError");
  expect([...answers, ...last.results]).toEqual([...whole.results]);
});

test("a hole among a few keys is refused by its place", () => {
  const keys = ["a", "b", "c"];
  delete keys[1];
  expect(() => new BloomFilter().addMany(keys)).toThrow(/^keys\[1\] must be/);
});
