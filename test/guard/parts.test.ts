import fc from "fast-check";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { Batcher } from "../../src/async/batcher.ts";
import { TIMED_OUT, within } from "../../src/async/time.ts";
import { Breaker } from "../../src/guard/breaker.ts";
import { negativeLifetime, rowLifetime } from "../../src/guard/cache/expiry.ts";
import { LocalCache } from "../../src/guard/cache/local-cache.ts";
import { rowsInOrder } from "../../src/guard/database/batch-result.ts";
import { Slots } from "../../src/guard/database/slots.ts";
import { reasonToRebuild } from "../../src/guard/filter/upkeep.ts";
import { identOf as identWith, idOf, textOf } from "../../src/guard/ids.ts";
import { decodeMessage, inMessages, rowKeys } from "../../src/guard/redis/row-format.ts";
import { familyOf } from "../../src/guard/spellings.ts";
import { TokenBucket } from "../../src/guard/token-bucket.ts";
import { range, utf8 } from "../support/keys.ts";
import { advance, never, outcome } from "./support.ts";

const identOf = (id) => identWith(id, familyOf);

beforeEach(() => void vi.useFakeTimers());

describe("an id's text", () => {
  test("is the same for every form of one key", () => {
    expect([42, 42n, "42", utf8("42")].map(textOf)).toEqual(["42", "42", "42", "42"]);
    expect([textOf(-0), textOf("a\ud800"), textOf(utf8("\ufeffa"))]).toEqual(["0", "a\ufffd", "\ufeffa"]);
  });

  test("differs for different bytes, also on its way through Redis", () => {
    const keyOf = rowKeys("rows");
    const bytes = fc.uint8Array({ maxLength: 3 });
    const property = fc.property(bytes, bytes, (left, right) => {
      const [first, second] = [left, right].map((id) => Buffer.from(keyOf(textOf(id))).toString());
      expect(first === second).toBe(Buffer.compare(left, right) === 0);
      const [message] = inMessages([identOf(left)]);
      expect(decodeMessage(message)).toEqual([textOf(left)]);
      expect([...Buffer.from(idOf(textOf(left)))]).toEqual([...left]);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
    expect(keyOf(textOf("\\ud800ff"))).not.toBe(keyOf(textOf(Uint8Array.of(255))));
  });
});

test("many or long ids are split into messages that fit the log", () => {
  const texts = [...range(9, () => "\0".repeat(4096)), ...range(30_000, String)];
  const messages = [...inMessages(texts.map((text) => identOf(text)))];
  expect(messages.flatMap(decodeMessage)).toEqual(texts);
  expect(Math.max(...messages.map(({ length }) => length))).toBeLessThan(64_000);
});

describe("TokenBucket", () => {
  test("gives a burst, then its rate", () => {
    const bucket = new TokenBucket(30);
    expect(range(100).filter(() => bucket.take(0.1))).toHaveLength(30);
    expect(range(1000).filter((elapsed) => bucket.take(elapsed + 1.1))).toHaveLength(30);
    expect(new TokenBucket(0).take(5)).toBe(false);
  });

  test("books no token that would come too late", () => {
    const bucket = new TokenBucket(10, 1);
    const waits = range(4, () => bucket.reserve(0, 250));
    expect(waits.map((wait) => wait && Math.round(wait))).toEqual([0, 100, 200, undefined]);
    expect(bucket.reserve(300, 0)).toBe(0);
  });
});

test("a Breaker opens on failures in a row, allows one trial in each cooldown, and closes on a success", async () => {
  const changes = [];
  const breaker = new Breaker({ threshold: 2, cooldown: 100, onChange: (open) => changes.push(open) });
  breaker.fail();
  breaker.succeed();
  breaker.fail();
  expect(breaker.isOpen).toBe(false);
  breaker.fail();
  expect([breaker.isOpen, breaker.claimTrial()]).toEqual([true, false]);
  for (const _ of range(2)) {
    await advance(100);
    expect([breaker.claimTrial(), breaker.claimTrial()]).toEqual([true, false]);
  }
  breaker.succeed();
  expect(changes).toEqual([true, false]);
});

describe("Slots", () => {
  const settings = { concurrency: 1, maxQueue: 2, maxHold: 1000 };

  test("serves its queue in order and refuses what does not fit", async () => {
    const slots = new Slots(settings);
    const first = await slots.acquire(100);
    const [second, third] = [slots.acquire(100), slots.acquire(100)];
    expect(await slots.acquire(100)).toBe("full");
    slots.release(first);
    slots.release(first);
    expect(await second).toHaveProperty("grantedAt");
    await advance(100);
    expect([await third, slots.active, slots.queued]).toEqual([TIMED_OUT, 1, 0]);
  });

  test("writes off a slot that is never given back", async () => {
    const slots = new Slots(settings);
    const lost = await slots.acquire(0);
    await advance(1000);
    expect(await slots.acquire(0)).toHaveProperty("grantedAt");
    slots.release(lost);
    expect(slots.active).toBe(1);
  });
});

test("within ends at the result, the delay or the signal, and leaves no timer", async () => {
  const controller = new AbortController();
  const waits = [within(Promise.resolve(1), 50), within(never(), 50), outcome(within(never(), 99, controller.signal))];
  controller.abort("stop");
  await advance(50);
  expect(await Promise.all(waits)).toEqual([1, TIMED_OUT, "stop"]);
  expect(vi.getTimerCount()).toBe(0);
});

test.each([1, 1000])("at the most jitter, a TTL of %i ms gives positive integers within it", (ttl) => {
  const settings = { ttl, negativeTtl: ttl, jitter: 1, refreshAhead: 0.2 };
  const lives = range(10_000).flatMap(() => [negativeLifetime(settings), rowLifetime(settings, false).expiresIn]);
  expect(lives.filter((life) => !Number.isInteger(life) || life < 1 || life > ttl)).toEqual([]);
});

test("negative entries are bounded, and evict no row", () => {
  const cache = new LocalCache(2);
  cache.put(identOf("row"), {});
  for (const id of range(30_000)) cache.putAbsent(identOf(id), 10);
  expect([cache.get("row"), cache.negatives]).toEqual([{}, 10_000]);
  expect([cache.isAbsent("29999", 9), cache.isAbsent("29999", 10)]).toEqual([true, false]);
});

test("a Batcher joins the items of one turn, up to its size", async () => {
  const calls = [];
  const batcher = new Batcher(3, async (items) => calls.push(items) && items.map((item) => -item));
  expect(await Promise.all([1, 2, 3, 4].map((item) => batcher.add(item)))).toEqual([-1, -2, -3, -4]);
  await batcher.add(5);
  expect(calls).toEqual([[1, 2, 3], [4], [5]]);
});

describe("the result of loadMany", () => {
  test("is a Map by any form of the id, or an array in order", () => {
    expect(rowsInOrder(new Map([[2n, "b"]]), [1, 2].map(identOf), identOf)).toEqual([undefined, "b"]);
    expect(rowsInOrder([null, { id: 2 }], [1, 2].map(identOf), identOf)).toEqual([null, { id: 2 }]);
    expect(rowsInOrder([{ id: 7 }, { id: 1 }], [1, 2].map(identOf), identOf)).toHaveLength(2);
  });

  test("is not in another order under other spellings", () => {
    expect(() => rowsInOrder([{ id: 1 }, { id: 2 }], ["02", "1"].map(identOf), identOf)).toThrow("another order");
  });

  test.each([
    [[{ id: 1 }], /got 1 for 2 ids/],
    [[{ id: 2 }, { id: 1 }], /another order/],
    [{ rows: [] }, /got Object/],
  ])("is not %j", (result, message) =>
    expect(() => rowsInOrder(result, [1, 2].map(identOf), identOf)).toThrow(message),
  );
});

test.each([
  [{}, undefined],
  [{ generation: undefined }, "missing"],
  [{ needsRebuild: true }, "requested"],
  [{ outgrown: true }, "worn"],
  [{ deleted: 999 }, undefined],
  [{ deleted: 1000 }, "worn"],
  [{ built: 10, deleted: 9 }, undefined],
  [{ age: 5000 }, "scheduled"],
])("a filter with %j is rebuilt as %s", (change, reason) => {
  const status = { generation: "a", needsRebuild: false, outgrown: false, built: 10_000, deleted: 0, age: 0 };
  expect(reasonToRebuild({ ...status, ...change }, 5000)).toBe(reason);
});
