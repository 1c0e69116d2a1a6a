/** @jest-environment jsdom */
const { BloomFilter, CorruptFilterError, importFilter, lines } = require("bloomery");

test("keys of any realm and any length are found", () => {
  expect(globalThis.TextEncoder).toBeUndefined();
  const long = "é".repeat(200_000);
  const filter = importFilter(BloomFilter.from(["clé", long]).export());
  const bytes = Buffer.from("clé");
  const atOddOffset = Uint8Array.of(0, ...bytes).subarray(1);
  for (const key of ["clé", long, bytes, atOddOffset]) expect(filter.contains(key)).toBe(true);
  expect([...filter.containsMany(lines(Buffer.from(`clé\n${long}\nother`)))]).toEqual([1, 1, 0]);
  expect(() => importFilter(bytes)).toThrow(CorruptFilterError);
});

test("the guard works in process", async () => {
  const { CacheGuard } = require("bloomery/guard");
  const guard = new CacheGuard({ name: "rows", load: (id) => ({ id }), keys: () => [1] });
  await guard.ready();
  expect(await guard.get(1)).toEqual({ id: 1 });
  await guard.close();
});
