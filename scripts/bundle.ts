// Bundles the package's entry points into dist/.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["src", ...readdirSync("src").map((name) => `src/${name}`)]
    .map((folder) => `${folder}/index.ts`)
    .filter(existsSync),
  outbase: "src",
  external: ["node:*"],
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  // Writes the layout's constants into the hot paths as literals.
  minifySyntax: true,
});
