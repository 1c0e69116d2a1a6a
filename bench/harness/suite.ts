export interface SuiteOptions {
  /** More passes, and the workloads that take minutes or gigabytes. */
  full: boolean;
  /** Where `--chart` asks for an SVG, of the suite that draws one. */
  chart?: string | undefined;
  /** Whether `--only` lets the workload with this title run. */
  wanted(title: string): boolean;
}

/** What a file in bench/suites exports as `suite`. */
export interface Suite {
  title: string;
  /** Whether a plain `npm run bench` runs it. Together those need only Node and under two minutes. */
  byDefault: boolean;
  run(options: SuiteOptions): Promise<void>;
}
