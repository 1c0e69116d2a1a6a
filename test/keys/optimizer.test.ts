import { expect, test } from "vitest";
import { inNewProcess } from "../support/child.ts";

// The flag makes the point at which the engine optimizes the same in every run.
test("a hot batch loop survives strings, bytes and numbers in one array", () => {
  const source = `
    import { BloomFilter } from "bloomery";
    const filter = new BloomFilter();
    const texts = Array.from({ length: 400 }, (_, index) => "key-" + index);
    for (let round = 0; round < 20; round++) filter.addMany(["", Uint8Array.of(255)]);
    for (let round = 0; round < 200; round++) filter.addMany(texts);
    for (let round = 0; round < 200; round++) filter.addMany([...texts, 7]);
    console.log(filter.contains(7));`;
  expect(inNewProcess(source, ["--no-concurrent-recompilation"])).toBe(true);
});
