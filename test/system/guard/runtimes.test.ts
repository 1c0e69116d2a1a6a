import { cpSync } from "node:fs";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../../../bench/harness/chromium.ts";
import { Project } from "../runtimes/support/project.ts";
import { serve } from "../runtimes/support/serve.ts";
import { bin } from "../runtimes/support/tools.ts";
import { startWorker } from "../runtimes/support/workerd.ts";
import { until } from "../support/index.ts";

const project = new Project();
beforeAll(async () => {
  await project.install();
  cpSync(new URL("app", import.meta.url), project.path("guard"), { recursive: true });
});

const expected = (id) => ({ row: [id, id], absent: true, inserted: "new", queries: 2 });

test("in workerd, a guard outlives its requests, and a load that dies with one blocks nobody for long", async () => {
  const compatibilityDate = "2026-04-01";
  const args = ["guard/worker.js", "--name", "app", "--compatibility-date", compatibilityDate];
  const worker = await startWorker(project.dir, args, { compatibilityDate });
  const request = async (path) => JSON.parse(await (await worker.dispatchFetch(`http://localhost/${path}`)).text());
  for (const id of [1, 2]) expect(await request(`scenario/${id}`)).toEqual(expected(id));

  expect(await request("abandon/hooked")).toBe(1);
  expect(await request("read/hooked")).toBe("load 1");

  expect(await request("abandon/bare")).toBe(1);
  const answers = [];
  await until("a new load", async () => answers.push(await request("read/bare")) && answers.at(-1).startsWith("load"));
  expect(answers.pop()).toBe("load 2");
  expect(answers.filter((answer) => answer !== "timeout" && answer !== "overloaded")).toEqual([]);
});

test("in Chromium, built by Vite", async () => {
  project.write("guard/page.js", 'import { scenario } from "./scenario.js"; globalThis.result = scenario(1);');
  project.write("guard/index.html", '<script type="module" src="./page.js"></script>');
  await project.exec(bin("vite"), "build", "guard");
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto((await serve(project.path("guard/dist"))).url, { timeout: 120_000 });
  expect(await page.evaluate("globalThis.result")).toEqual(expected(1));
});
