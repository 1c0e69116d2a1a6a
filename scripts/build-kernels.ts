// Compiles each file in assembly/kernels to build/<target>/<name>.wasm, and to a module that
// holds the same bytes as base64.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import asc from "assemblyscript/asc";
import { STATIC_SLOT_BYTES, STATIC_SLOTS } from "../assembly/layout.ts";

const [target = "release", ...only] = process.argv.slice(2);
const names = readdirSync("assembly/kernels").map((file) => basename(file, ".ts"));
if (names.length > STATIC_SLOTS) throw new Error("More kernels than static slots: raise STATIC_SLOTS");

for (const [slot, name] of names.entries()) {
  if (only.length > 0 && !only.includes(name)) continue;
  const output = `build/${target}/${name}`;
  // Address 0 means null to AssemblyScript, so no slot starts exactly on its boundary.
  const memoryBase = slot * STATIC_SLOT_BYTES + 16;
  const { error } = await asc.main(
    [`assembly/kernels/${name}.ts`, `--target=${target}`, `--outFile=${output}.wasm`, `--memoryBase=${memoryBase}`],
    { stderr: process.stderr },
  );
  if (error) throw error;
  writeFileSync(`${output}.js`, `export default "${readFileSync(`${output}.wasm`, "base64")}";\n`);
}
