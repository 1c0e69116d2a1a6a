// The file in which dedupe remembers lines between runs.
import { statSync } from "node:fs";
import { BloomFilter } from "../index.ts";
import { causeOf } from "./failure.ts";
import { readFilter, writeFilter } from "./filter-file.ts";
import { flushOutput } from "./output.ts";

export class StateFile {
  readonly #path: string;
  /** Tells the file that this run last read or wrote from any other. */
  #known: string | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Undefined if there is no state yet. An empty file, as from mktemp, holds none. */
  async load(errorRate: number): Promise<BloomFilter | undefined> {
    this.#known = this.#version();
    if (!this.#known) return undefined;
    const filter = await this.#read();
    const saved = filter.info().errorRate;
    if (saved <= errorRate) return filter;
    throw new Error(
      `${this.#path}: was made with --error-rate ${saved}; pass that to accept it, or start a new state file`,
    );
  }

  async save(filter: BloomFilter): Promise<void> {
    // A power cut must not leave lines in the state that never reached the disk.
    await flushOutput();
    const version = this.#version();
    using union = version && version !== this.#known ? await this.#unite(filter) : undefined;
    await writeFilter(this.#path, union ?? filter);
    // The run's own filter lacks the other's lines, so its later saves must unite them too.
    if (!union) this.#known = this.#version();
  }

  /** Keeps the lines that another run has saved in the meantime. */
  async #unite(filter: BloomFilter): Promise<BloomFilter> {
    using theirs = await this.#read();
    try {
      return filter.union(theirs);
    } catch (error) {
      throw new Error(`${this.#path}: another run has saved it, and this run's lines are not in it. ${causeOf(error)}`);
    }
  }

  async #read(): Promise<BloomFilter> {
    const filter = await readFilter(this.#path);
    if (filter instanceof BloomFilter) return filter;
    throw new Error(`${this.#path}: holds a ${filter.info().kind} filter, not a bloom filter`);
  }

  #version(): string | undefined {
    const stats = statSync(this.#path, { throwIfNoEntry: false });
    return stats?.size ? `${stats.ino} ${stats.mtimeMs}` : undefined;
  }
}
