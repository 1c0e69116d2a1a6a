import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import { beforeAll, expect, test } from "vitest";
import { expectScenario, Project } from "./support/project.ts";
import { importTool } from "./support/tools.ts";
import { startWorker } from "./support/workerd.ts";

const project = new Project();
beforeAll(() => project.install());

// The earlier date has no FinalizationRegistry, and compiles no bytes even while a module loads.
test.each(["2024-09-01", "2026-04-01"])("workerd at compatibility date %s", async (compatibilityDate) => {
  const args = ["edge.js", "--name", "app", "--compatibility-date", compatibilityDate];
  const worker = await startWorker(project.dir, args, { compatibilityDate });
  for (const _ of ["first request", "second request"]) {
    const response = await worker.dispatchFetch("http://localhost/");
    const body = await response.text();
    expect(response.status, body).toBe(200);
    expectScenario(JSON.parse(body));
  }
});

/** Like Vercel, it forbids compiling bytes and hands each `.wasm?module` import over as a compiled module. */
async function inEdgeRuntime(conditions) {
  const modules = {};
  const wasmModules = {
    name: "wasm-modules",
    setup(build) {
      build.onResolve({ filter: /\.wasm\?module$/ }, ({ path, resolveDir }) => {
        const name = basename(path, ".wasm?module");
        modules[name] = new WebAssembly.Module(readFileSync(join(resolveDir, path.replace("?module", ""))));
        return { path: name, namespace: "wasm" };
      });
      build.onLoad({ filter: /./, namespace: "wasm" }, ({ path }) => ({
        contents: `export default modules["${path}"]`,
      }));
    },
  };
  const { outputFiles } = await build({
    entryPoints: [project.path("edge.js")],
    bundle: true,
    globalName: "app",
    conditions,
    plugins: [wasmModules],
    write: false,
  });
  const { EdgeRuntime } = await importTool("edge-runtime");
  const runtime = new EdgeRuntime({
    codeGeneration: { strings: false, wasm: false },
    extend: (context) => Object.assign(context, { modules }),
    initialCode: `${outputFiles[0].text}; addEventListener("fetch", (event) => event.respondWith(app.default.fetch()));`,
  });
  return JSON.parse(await (await runtime.dispatchFetch("http://localhost/")).text());
}

test("Vercel's edge runtime", async () => expectScenario(await inEdgeRuntime(["edge-light", "module"])));

test("an edge bundle made without the platform's condition names the cure", async () => {
  await expect(inEdgeRuntime(["module"])).rejects.toThrow(/needs WebAssembly.*edge-light condition/);
});
