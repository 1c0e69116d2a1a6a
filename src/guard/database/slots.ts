import { TIMED_OUT, within } from "../../async/time.ts";

/** The right to have one query in the database. */
export interface Slot {
  readonly grantedAt: number;
}

export interface SlotSettings {
  concurrency: number;
  maxQueue: number;
  /** Milliseconds after which a slot that was never given back is written off. */
  maxHold: number;
}

/**
 * A concurrency limit with a bounded queue. Slots are written off by the clock, because a loader may
 * never settle, and in workerd a cancelled request runs no `finally`.
 */
export class Slots {
  readonly #settings: SlotSettings;
  readonly #held = new Set<Slot>();
  readonly #waiters = new Set<(slot: Slot) => void>();
  /** A new iterator would have to step over the holes that served waiters leave. */
  readonly #queue = this.#waiters.values();

  constructor(settings: SlotSettings) {
    this.#settings = settings;
  }

  get active(): number {
    return this.#held.size;
  }

  get queued(): number {
    return this.#waiters.size;
  }

  /** A slot, if one is free. */
  tryAcquire(): Slot | undefined {
    const { concurrency, maxHold } = this.#settings;
    for (const slot of this.#held) {
      if (performance.now() - slot.grantedAt < maxHold) break;
      this.release(slot);
    }
    return this.#held.size < concurrency ? this.#grant() : undefined;
  }

  /** A slot, "full" if the queue is, or TIMED_OUT after `maxWait` milliseconds in it. */
  async acquire(maxWait: number): Promise<Slot | "full" | typeof TIMED_OUT> {
    const slot = this.tryAcquire();
    if (slot) return slot;
    if (this.#waiters.size >= this.#settings.maxQueue) return "full";

    let waiter!: (slot: Slot) => void;
    const granted = new Promise<Slot>((resolve) => {
      waiter = resolve;
    });
    this.#waiters.add(waiter);
    await within(granted, maxWait);
    return this.#waiters.delete(waiter) ? TIMED_OUT : granted;
  }

  release(slot: Slot): void {
    if (!this.#held.delete(slot)) return;
    if (this.#waiters.size === 0) return;
    const next = this.#queue.next().value as (slot: Slot) => void;
    this.#waiters.delete(next);
    next(this.#grant());
  }

  #grant(): Slot {
    const slot = { grantedAt: performance.now() };
    this.#held.add(slot);
    return slot;
  }
}
