import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { bin, exec, importTool } from "./tools.ts";

/** Builds the Worker in `dir` as `wrangler deploy` would, and runs it in workerd until the test ends. */
export async function startWorker(dir: string, wranglerArgs: string[], options) {
  const out = join(dir, `out-${options.compatibilityDate}`);
  await exec(dir, bin("wrangler"), "deploy", "--dry-run", "--outdir", out, ...wranglerArgs);
  const types = { js: "ESModule", wasm: "CompiledWasm", bin: "Data" };
  const modules = Object.entries(types).flatMap(([extension, type]) =>
    readdirSync(out)
      .filter((file) => file.endsWith(`.${extension}`))
      .map((file) => ({ type, path: join(out, file) })),
  );
  const { Miniflare } = await importTool("miniflare");
  const worker = new Miniflare({ cf: false, host: "127.0.0.1", modulesRoot: out, modules, ...options });
  onTestFinished(() => worker.dispose());
  return worker;
}
