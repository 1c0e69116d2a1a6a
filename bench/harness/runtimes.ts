// Runs one measurement in a fresh process or page of another runtime.
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { launchChromium } from "./chromium.ts";

export interface Runtime {
  name: string;
  /** Calls the module's exported `measure(job)`. */
  measure<Result>(job: unknown): Promise<Result>;
  close(): Promise<void>;
}

/** Bundles `module` so that it sets the global `measure`, then runs `footer`. */
async function bundled(module: URL, footer: string): Promise<string> {
  const outfile = resolve("build/bench/measure.mjs");
  const contents = `import { measure } from ${JSON.stringify(fileURLToPath(module))}; globalThis.measure = measure; ${footer}`;
  await build({ stdin: { contents, resolveDir: "." }, bundle: true, format: "esm", outfile });
  return outfile;
}

/** @param program A Node or a Bun. */
export async function inProgram(name: string, program: string, module: URL): Promise<Runtime> {
  const script = await bundled(module, "console.log(JSON.stringify(await measure(JSON.parse(process.argv[2]))));");
  const run = (...args: string[]): string => execFileSync(program, args, { encoding: "utf8" });
  return {
    name: `${name} ${run("--version").trim().replace(/^v/, "")}`,
    measure: async (job) => JSON.parse(run(script, JSON.stringify(job))),
    close: async () => {},
  };
}

export async function inChromium(module: URL): Promise<Runtime> {
  const script = await bundled(module, "");
  const browser = await launchChromium();
  // Cross-origin isolation sharpens the clock from 100 µs to 5 µs.
  const headers = { "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" };
  const body = '<script type="module" src="measure.mjs"></script>';
  return {
    name: `Chromium ${browser.version()}`,
    async measure(job) {
      const page = await browser.newPage();
      // Both requests are answered here, and reach no server.
      await page.route("**/*", (route) => route.fulfill({ body, contentType: "text/html", headers }));
      await page.route("**/measure.mjs", (route) => route.fulfill({ path: script }));
      await page.goto("http://localhost/");
      return page.evaluate<never>(`measure(${JSON.stringify(job)})`).finally(() => page.close());
    },
    close: () => browser.close(),
  };
}
