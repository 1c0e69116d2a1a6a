// Builds the page into build/playground, which any static host can serve, and serves it on loopback.
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { context } from "esbuild";

const { values } = parseArgs({ options: { port: { type: "string" } } });
const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const outdir = here("../../build/playground");

const site = await context({
  entryPoints: ["index.html", "style.css", "main.ts", "race-worker.ts"].map(here),
  loader: { ".html": "copy" },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
});
await site.rebuild();
const { port } = await site.serve({ host: "127.0.0.1", servedir: outdir, ...(values.port && { port: +values.port }) });
console.log(`The playground is at http://127.0.0.1:${port}/`);
