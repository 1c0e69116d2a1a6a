// Timers and deadlines. Every waiter has its own: in workerd, timers and promises die with the request that made them.

/** The longest delay that a timer takes. */
export const MAX_DELAY = 2 ** 31 - 1;
export const TIMED_OUT: unique symbol = /* @__PURE__ */ Symbol("timed out");

export function ignore(): void {}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Settles as `work` does, unless `delay` milliseconds pass first or the signal rejects it. */
export function within<Result>(
  work: Promise<Result>,
  delay: number,
  signal?: AbortSignal,
): Promise<Result | typeof TIMED_OUT> {
  return new Promise((resolve, reject) => {
    const ending =
      <Value>(settle: (value: Value) => void) =>
      (value: Value): void => {
        clearTimeout(timer);
        if (abort) signal?.removeEventListener("abort", abort);
        settle(value);
      };
    const abort = signal && ((): void => ending(reject)(signal.reason));
    const succeed = ending(resolve);
    // Node keeps a list of timers for each distinct delay.
    const timer = delay === Infinity ? undefined : setTimeout(succeed, Math.max(0, Math.ceil(delay)), TIMED_OUT);
    work.then(succeed, ending(reject));
    if (signal?.aborted) abort?.();
    else if (abort) signal?.addEventListener("abort", abort);
  });
}

/** Settles as `work` does, or rejects as soon as the signal is aborted. */
export function abortable<Result>(work: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
  return within(work, Infinity, signal) as Promise<Result>;
}

/** A timer that does not keep the process alive. */
export function idleTimer(callback: () => void, delay: number): ReturnType<typeof setTimeout> {
  const timer = setTimeout(callback, delay);
  timer.unref?.();
  return timer;
}

/** Calls `work` at this interval without keeping the process alive. Returns the function that stops it. */
export function repeat(work: () => void, interval: number): () => void {
  const timer = setInterval(work, interval);
  timer.unref?.();
  return () => clearInterval(timer);
}
