import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Plugin } from "esbuild";

/** As a dependency, cbor-x would install a native addon that the guard never loads. */
export const bundledCbor: Plugin = {
  name: "bundled-cbor",
  setup(build) {
    // Its own build without `eval` is CommonJS, so the same substitution is made in its ES modules.
    build.onResolve({ filter: /^cbor-x\/index-no-eval$/ }, () => ({ path: resolve("node_modules/cbor-x/index.js") }));
    build.onLoad({ filter: /cbor-x[\\/]decode\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replaceAll("new Function", "new BlockedFunction"),
    }));
  },
};
