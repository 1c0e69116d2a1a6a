// One set of declarations, as CommonJS, so that a class has one type whether it is imported or required.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { publicDeclarations } from "./declarations.ts";
import { ENTRIES, type Entry } from "./entries.ts";

const EMITTED = "build/types";
const RELATIVE_IMPORT = /"(\.[\w./-]+)\.(?:ts|js)"/g;

/** Merges with the real interfaces where a project has them, and stands in where it has neither DOM nor Node types. */
const WEB_GLOBALS = `declare global {
  interface ReadableStream<R = any> {}
  interface AbortSignal {}
}
export {};
`;

export function buildTypes(): void {
  rmSync(EMITTED, { recursive: true, force: true });
  const compiler = ["node_modules/typescript/bin/tsc", "-p", "scripts/tsconfig.types.json", "--outDir", EMITTED];
  execFileSync(process.execPath, compiler, { stdio: "inherit" });
  const moduleOf = ({ source }: Entry): string => source.replace(/\.ts$/, "");
  for (const [module, text] of publicDeclarations(EMITTED, ENTRIES.map(moduleOf))) {
    mkdirSync(dirname(`dist/types/${module}`), { recursive: true });
    writeFileSync(`dist/types/${module}.d.cts`, text.replace(RELATIVE_IMPORT, '"$1.cjs"'));
  }
  for (const entry of ENTRIES) {
    const { name } = entry;
    const libraries = '/// <reference lib="es2020" />\nimport "./globals.cjs";\n';
    writeFileSync(`dist/types/${name}.d.cts`, `${libraries}export * from "./${moduleOf(entry)}.cjs";\n`);
    writeFileSync(`dist/types/${name}.d.ts`, `export * from "./${name}.cjs";\n`);
  }
  writeFileSync("dist/types/globals.d.cts", WEB_GLOBALS);
}
