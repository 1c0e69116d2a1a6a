import { afterEach, vi } from "vitest";
import { CacheGuard } from "../../src/guard/index.ts";
import { range } from "../support/keys.ts";

/** A promise with its `resolve` and `reject`. */
export function deferred() {
  const controls = {};
  return Object.assign(new Promise((resolve, reject) => Object.assign(controls, { resolve, reject })), controls);
}

export const never = () => new Promise(() => {});

export const eventually = (assertion) => vi.waitFor(assertion, { timeout: 30_000, interval: 10 });

/** Rows 0 to `size` - 1. A load reads its row at once, and returns it when `pause` lets it. */
export class Table {
  rows = new Map();
  loads = [];
  scans = 0;
  running = 0;
  peak = 0;
  pause = () => {};

  constructor(size = 100) {
    for (const id of range(size)) this.write(id, 1);
  }

  write(id, version = 1) {
    this.rows.set(`${id}`, { id, version });
    return id;
  }

  load = async (id, context) => {
    this.loads.push(id);
    const row = this.rows.get(`${id}`);
    this.peak = Math.max(this.peak, ++this.running);
    try {
      await this.pause(id, context);
    } finally {
      this.running--;
    }
    return row;
  };

  keys = () => {
    this.scans++;
    return [...this.rows.keys()];
  };

  /** Holds the next load until the result is resolved. */
  holdNext() {
    const hold = deferred();
    this.pause = () => {
      this.pause = () => {};
      return hold;
    };
    return hold;
  }

  fail(error = new Error("down")) {
    this.pause = () => Promise.reject(error);
  }

  recover() {
    this.pause = () => {};
  }
}

const opened = [];

afterEach(() => {
  for (const guard of opened.splice(0)) guard.close().catch(() => {});
  vi.useRealTimers();
});

/** A guard over the table, closed after the test. Its `events(type)` lists what it has reported. */
export function guardOf(table, options = {}) {
  const events = [];
  const guard = new CacheGuard({ name: "rows", load: table.load, onEvent: (event) => events.push(event), ...options });
  opened.push(guard);
  return Object.assign(guard, { events: (type) => events.filter((event) => event.type === type) });
}

/** Runs the fake clock on. */
export const advance = (milliseconds = 0) => vi.advanceTimersByTimeAsync(milliseconds);

/** What the promise gives, or the error that it rejects with. */
export const outcome = (promise) => promise.catch((error) => error);

/** The outcome of a promise, with the fake clock running until it has one. */
export async function settle(promise) {
  let done = false;
  const result = outcome(promise).finally(() => {
    done = true;
  });
  for (await advance(); !done; ) await advance(10);
  return result;
}

export const delay = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
