import { setTimeout as sleep } from "node:timers/promises";

export interface Row {
  id: number;
  version: number;
  name: string;
  description: string;
  cents: number;
  tags: string[];
  active: boolean;
}

const ROWS = 100_000;

/** A table of 100,000 rows that answers after a fixed delay and counts its queries. */
export class Database {
  queries = 0;
  peak = 0;
  readonly versions = new Map<number, number>();
  #running = 0;

  constructor(public latency = 20) {}

  async find(id: number): Promise<Row | null> {
    this.queries++;
    this.peak = Math.max(this.peak, ++this.#running);
    const version = this.versions.get(id) ?? 1;
    if (this.latency > 0) await sleep(this.latency);
    this.#running--;
    if (id >= ROWS) return null;
    const description = `A product of ordinary size, number ${id} in the catalogue, described in a sentence.`;
    return { id, version, name: `Product ${id}`, description, cents: 100 + id, tags: ["new", "sale"], active: true };
  }

  ids(): Uint32Array {
    return new Uint32Array(ROWS).map((_, index) => index);
  }
}
