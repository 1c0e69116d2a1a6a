import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, renameSync } from "node:fs";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { freePort } from "../support/server.ts";
import { until } from "../support/wait.ts";
import { expectScenario, Project } from "./support/project.ts";
import { ENV, TOOLS } from "./support/tools.ts";

const project = new Project();
const deployed = new Project();

beforeAll(async () => {
  const { packages } = JSON.parse(readFileSync(`${TOOLS}/package-lock.json`, "utf8"));
  const pinned = (name) => `${name}@${packages[`node_modules/${name}`].version}`;
  await project.install(...["next", "react", "react-dom"].map(pinned));
  project.write(
    "pages/api/edge.js",
    `import { run } from "../../run.js";
    export const config = { runtime: "edge" };
    export default async () => Response.json(await run());`,
  );
  project.write(
    "pages/api/node.js",
    `import { run } from "../../run.js";
    export default async (_, response) => response.json(await run());`,
  );
  project.write(
    "middleware.js",
    `import { run } from "./run.js";
    export const config = { matcher: "/middleware" };
    export const middleware = async () => Response.json(await run());`,
  );
  project.write("next.config.js", 'export default { output: "standalone" };');
});

test.each(["turbopack", "webpack"])("Next.js built by %s: middleware, edge route and Node route", async (bundler) => {
  await project.exec("node_modules/.bin/next", "build", `--${bundler}`);
  const { middleware } = JSON.parse(readFileSync(project.path(".next/server/middleware-manifest.json"), "utf8"));
  // A local server would compile inline bytes, which Vercel refuses.
  expect(middleware["/"].wasm.length).toBeGreaterThan(0);

  renameSync(project.path(".next/standalone"), deployed.path(bundler));
  const port = await freePort();
  const env = { ...ENV, HOSTNAME: "127.0.0.1", PORT: `${port}` };
  const server = spawn(process.execPath, ["server.js"], { cwd: deployed.path(bundler), env, stdio: "ignore" });
  onTestFinished(() => server.kill("SIGKILL") && once(server, "exit"));
  for (const path of ["middleware", "api/edge", "api/node"]) {
    const response = await until("Next.js to answer", () => fetch(`http://127.0.0.1:${port}/${path}`));
    expectScenario(await response.json());
  }
});
