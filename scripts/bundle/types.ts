// One set of declarations, as CommonJS, so that a class has one type whether it is imported or required.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ENTRIES } from "./entries.ts";

const EMITTED = "build/types";
const RELATIVE_IMPORT = /"(\.[\w./-]+)\.(?:ts|js)"/g;

/** Merges with the real interfaces where a project has them, and stands in where it has neither DOM nor Node types. */
const WEB_GLOBALS = `declare global {
  interface ReadableStream<R = any> {}
  interface AbortSignal {}
  namespace WebAssembly {
    interface Memory {}
    interface Module {}
  }
}
export {};
`;

/** Copies a module's declarations, and those that they import. */
function publish(module: string): void {
  const output = `dist/types/${module}.d.cts`;
  if (existsSync(output)) return;
  const text = readFileSync(`${EMITTED}/${module}.d.ts`, "utf8");
  mkdirSync(dirname(output), { recursive: true });
  writeFileSync(output, text.replace(RELATIVE_IMPORT, '"$1.cjs"'));
  for (const [, path] of text.matchAll(RELATIVE_IMPORT)) publish(join(dirname(module), path as string));
}

export function buildTypes(): void {
  rmSync(EMITTED, { recursive: true, force: true });
  const compiler = ["node_modules/typescript/bin/tsc", "-p", "scripts/tsconfig.types.json", "--outDir", EMITTED];
  execFileSync(process.execPath, compiler, { stdio: "inherit" });
  for (const { name, source } of ENTRIES) {
    const module = source.replace(/\.ts$/, "");
    publish(module);
    const libraries = '/// <reference lib="es2020" />\nimport "./globals.cjs";\n';
    writeFileSync(`dist/types/${name}.d.cts`, `${libraries}export * from "./${module}.cjs";\n`);
    writeFileSync(`dist/types/${name}.d.ts`, `export * from "./${name}.cjs";\n`);
  }
  writeFileSync("dist/types/globals.d.cts", WEB_GLOBALS);
}
