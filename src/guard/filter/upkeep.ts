// Decides when the guard's own filter is built.
import { idleTimer, ignore, MAX_DELAY, sleep, within } from "../../async/time.ts";
import { FilterUnavailableError } from "../../redis/shared/errors.ts";
import type { Coordinator, FilterStatus, Scan } from "../coordinator.ts";
import { closedError, messageOf } from "../errors.ts";
import type { Monitor, RebuildReason } from "../monitor.ts";

const CHECK_INTERVAL = 100;
const RETRY_INTERVAL = 250;
const MAX_RETRY_INTERVAL = 30_000;
/** Deleted ids go on passing. The filter is worn when they are this share of its keys, and no fewer than this. */
const WORN_SHARE = 0.1;
const WORN_MINIMUM = 100;

export interface UpkeepSettings {
  errorRate: number;
  rebuildEvery: number;
  scanTimeout: number;
}

interface Build {
  controller: AbortController;
  done: Promise<boolean>;
  progressAt: number;
}

/** Leaves room to grow by a quarter before the next build. */
function capacityFor(count: number): number {
  return Math.ceil(1.25 * count) + 1000;
}

export function reasonToRebuild(status: FilterStatus | undefined, rebuildEvery: number): RebuildReason | undefined {
  if (status?.generation === undefined) return "missing";
  if (status.needsRebuild) return "requested";
  if (status.outgrown || status.deleted >= Math.max(WORN_MINIMUM, WORN_SHARE * status.built)) return "worn";
  return status.age >= rebuildEvery ? "scheduled" : undefined;
}

export class Upkeep {
  /** Called whenever the filter has been looked at. */
  onCheck: () => Promise<void> = async () => {};
  readonly #scan: Scan;
  readonly #settings: UpkeepSettings;
  readonly #coordinator: Coordinator;
  readonly #monitor: Monitor;
  readonly #builds = new Set<Build>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #nextCheck = 0;
  #failures = 0;
  #closed = false;

  constructor(scan: Scan, settings: UpkeepSettings, coordinator: Coordinator, monitor: Monitor) {
    this.#scan = scan;
    this.#settings = settings;
    this.#coordinator = coordinator;
    this.#monitor = monitor;
    try {
      this.#wakeIn(0);
    } catch {
      // workerd allows no timer at module level. There, the first call starts the build.
    }
  }

  get isBuilding(): boolean {
    return this.#builds.size > 0;
  }

  /** Called by traffic, since timers do not outlive a request everywhere. */
  poke(now: number): void {
    if (now >= this.#nextCheck) this.check();
  }

  /** Starts a build if one is due. */
  check(): void {
    if (this.#closed) return;
    this.#nextCheck = performance.now() + CHECK_INTERVAL;
    this.#abandonStalled();
    this.#monitor.keepAlive(this.#buildIfDue().catch(ignore));
  }

  /** Resolves once the filter can be trusted. Rejects if this process tries to build it and fails. */
  async ready(signal: AbortSignal | undefined): Promise<void> {
    for (;;) {
      signal?.throwIfAborted();
      if (this.#closed) throw closedError();
      if (!(await this.#coordinator.syncNow())) {
        const cause = this.#coordinator.failure;
        throw new FilterUnavailableError(`The guard is not ready. ${messageOf(cause)}`, { cause });
      }
      if (this.#coordinator.status()?.trusted) return;
      this.#abandonStalled();
      const [running] = this.#builds;
      const build = running?.done ?? this.#startIfDue();
      if ((await within(build, RETRY_INTERVAL, signal)) === false) await sleep(CHECK_INTERVAL / 2);
    }
  }

  async rebuild(signal: AbortSignal | undefined): Promise<void> {
    await this.#start("manual", signal);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const { controller } of this.#builds) controller.abort(closedError());
  }

  async #buildIfDue(): Promise<void> {
    try {
      if (this.isBuilding || !(await this.#coordinator.sync())) return;
      if (!this.isBuilding) await this.#startIfDue();
      await this.onCheck();
    } finally {
      this.#planNextCheck();
    }
  }

  async #startIfDue(): Promise<boolean> {
    const reason = reasonToRebuild(this.#coordinator.status(), this.#settings.rebuildEvery);
    return reason !== undefined && !this.#closed && this.#start(reason);
  }

  #start(reason: RebuildReason, signal?: AbortSignal): Promise<boolean> {
    const controller = new AbortController();
    const build = { controller, progressAt: performance.now() } as Build;
    this.#builds.add(build);
    build.done = this.#build(build, reason, signal).finally(() => {
      this.#builds.delete(build);
      this.#planNextCheck();
    });
    this.#monitor.keepAlive(build.done);
    this.#planNextCheck();
    return build.done;
  }

  async #build(build: Build, reason: RebuildReason, signal: AbortSignal | undefined): Promise<boolean> {
    const { controller } = build;
    const started = performance.now();
    const abort = (): void => controller.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      const built = await this.#coordinator.rebuild(this.#scan, {
        automatic: reason !== "manual",
        errorRate: this.#settings.errorRate,
        // Ids that are known to pass the old filter will not pass this one.
        seed: crypto.getRandomValues(new Uint32Array(1))[0] as number,
        capacity: capacityFor,
        signal: controller.signal,
        onProgress: () => {
          build.progressAt = performance.now();
        },
      });
      if (!built) return false;
      this.#failures = 0;
      this.#monitor.counters.rebuilds++;
      this.#monitor.emit({ type: "rebuild", reason, duration: performance.now() - started });
      await this.onCheck();
      return true;
    } catch (error) {
      if (!this.#closed) this.#monitor.emit({ type: "rebuild-error", reason, error });
      this.#nextCheck = performance.now() + Math.min(RETRY_INTERVAL * 2 ** ++this.#failures, MAX_RETRY_INTERVAL);
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  #abandonStalled(): void {
    const { scanTimeout } = this.#settings;
    for (const build of this.#builds) {
      if (performance.now() - build.progressAt < scanTimeout) continue;
      this.#builds.delete(build);
      build.controller.abort(new Error(`keys gave nothing for ${scanTimeout} ms (scanTimeout)`));
    }
  }

  /** With no traffic, a timer still retries a build that is due and keeps the schedule. */
  #planNextCheck(): void {
    const { rebuildEvery, scanTimeout } = this.#settings;
    const status = this.#coordinator.status();
    if (this.isBuilding) this.#wakeIn(scanTimeout / 4);
    else if (status && !reasonToRebuild(status, rebuildEvery)) this.#wakeIn(rebuildEvery - status.age);
    else this.#wakeIn(Math.max(RETRY_INTERVAL, this.#nextCheck - performance.now()));
  }

  #wakeIn(delay: number): void {
    clearTimeout(this.#timer);
    if (!this.#closed) this.#timer = idleTimer(() => this.check(), Math.min(Math.ceil(delay), MAX_DELAY));
  }
}
