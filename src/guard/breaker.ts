export interface BreakerSettings {
  /** The failures in a row that open it. */
  threshold: number;
  /** Milliseconds between trial calls while it is open. */
  cooldown: number;
  onChange(open: boolean): void;
}

/** A circuit breaker that runs on the clock alone, so a trial call that never ends cannot hold it open. */
export class Breaker {
  readonly #settings: BreakerSettings;
  #failures = 0;
  #nextTrial = 0;

  constructor(settings: BreakerSettings) {
    this.#settings = settings;
  }

  get isOpen(): boolean {
    return this.#failures >= this.#settings.threshold;
  }

  /** Whether the caller may try the open circuit. One caller in each cooldown may. */
  claimTrial(): boolean {
    const now = performance.now();
    if (now < this.#nextTrial) return false;
    this.#nextTrial = now + this.#settings.cooldown;
    return true;
  }

  succeed(): void {
    const wasOpen = this.isOpen;
    this.#failures = 0;
    if (wasOpen) this.#settings.onChange(false);
  }

  fail(): void {
    if (++this.#failures !== this.#settings.threshold) return;
    this.#nextTrial = performance.now() + this.#settings.cooldown;
    this.#settings.onChange(true);
  }
}
