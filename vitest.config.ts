import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const unit = { include: ["test/**/*.test.ts"], exclude: ["test/system/**"], testTimeout: 60_000 };
const debugKernels = fileURLToPath(new URL("build/debug/$1.js", import.meta.url));

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", ...unit } },
      // The same tests on kernels that check their assertions.
      { test: { name: "debug", ...unit, alias: [{ find: /^#kernels\/(.*)/, replacement: debugKernels }] } },
      {
        test: {
          name: "system",
          include: ["test/system/**/*.test.ts"],
          // These measure deadlines against real servers, and some need gigabytes.
          fileParallelism: false,
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
