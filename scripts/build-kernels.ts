// build-kernels.ts [release|debug] [kernel ...]
// Compiles each file in assembly/kernels to build/<target>/<name>.wasm, and to a module that
// holds the same bytes as text. The target that was built last is
// copied to build/kernels, from where src/, dist/ and every test take it.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { STATIC_SLOT_BYTES, STATIC_SLOTS } from "../assembly/layout.ts";

/** Covers the names of the files too, because a kernel's slot is its place in the list. */
function digestOfInputs(): string {
  const sources = readdirSync("assembly", { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .sort()
    .map((file) => `assembly/${file}`);
  const scripts = ["scripts/build-kernels.ts", "scripts/check-accesses.ts"];
  const tools = ["asconfig.json", ...scripts, "node_modules/assemblyscript/package.json"];
  const hash = createHash("sha256");
  for (const file of [...sources, ...tools]) hash.update(file).update(readFileSync(file));
  return hash.digest("hex");
}

/**
 * One ASCII character for a byte from -3 (the SIMD prefix) to 83, as most are, and two for any other.
 * The bundle has a size limit, and this gzips 250 bytes smaller than hex and 1,300 smaller than base64.
 */
function asText(bytes: Uint8Array): string {
  const digits = [...bytes.map((byte) => byte + 3)].flatMap((byte) =>
    byte < 87 ? [byte] : [-Math.floor(byte / 87), byte % 87],
  );
  return digits.map((digit) => String.fromCharCode(40 + digit)).join("");
}

const [target = process.env.BLOOMERY_KERNELS || "release", ...only] = process.argv.slice(2);
const isDebug = target === "debug";
const names = readdirSync("assembly/kernels")
  .map((file) => basename(file, ".ts"))
  .sort();
if (names.length > STATIC_SLOTS) throw new Error("More kernels than static slots: raise STATIC_SLOTS");
const stamp = `// Inputs: ${digestOfInputs()}\n`;

for (const [slot, name] of names.entries()) {
  const output = `build/${target}/${name}`;
  if (only.length > 0 && !only.includes(name)) continue;
  if (existsSync(`${output}.js`) && readFileSync(`${output}.js`, "utf8").startsWith(stamp)) continue;
  // Loading the compiler takes seconds, so it waits until a kernel needs it.
  const { default: asc } = await import("assemblyscript/asc");
  const { error } = await asc.main(
    [
      `assembly/kernels/${name}.ts`,
      `--target=${target}`,
      ...(isDebug ? ["assembly/bounds.ts", `--textFile=${output}.wat`] : [`--outFile=${output}.wasm`]),
      // Address 0 means null to AssemblyScript, so no slot starts exactly on its boundary.
      `--memoryBase=${slot * STATIC_SLOT_BYTES + 16}`,
      // Constants that overflow the slot fail the build.
      `--lowMemoryLimit=${(slot + 1) * STATIC_SLOT_BYTES}`,
    ],
    { stderr: process.stderr },
  );
  if (error) throw error;
  if (isDebug) {
    const { checkAccesses } = await import("./check-accesses.ts");
    writeFileSync(`${output}.wasm`, checkAccesses(readFileSync(`${output}.wat`, "utf8")));
  }
  writeFileSync(`${output}.js`, `${stamp}export default ${JSON.stringify(asText(readFileSync(`${output}.wasm`)))};\n`);
}

cpSync(`build/${target}`, "build/kernels", { recursive: true });
writeFileSync("build/kernels/checks.js", `export * from "../../src/memory/checks/${target}.ts";\n`);
