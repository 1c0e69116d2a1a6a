import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../../../bench/harness/chromium.ts";
import { freePort } from "../support/server.ts";
import { openInFirefox } from "./support/firefox.ts";
import { expectScenario, Project } from "./support/project.ts";
import { serve } from "./support/serve.ts";
import { bin, importTool } from "./support/tools.ts";

const BARE = { withGuard: false };

const project = new Project();
let browser: Browser;

beforeAll(async () => {
  await project.install();
  // The same page with no bundler and no import map, and so without the guard, which has dependencies.
  for (const file of ["index.html", "page.js", "worker.js", "run.js", "scenario.js", "saved.js"]) {
    const text = readFileSync(project.path(file), "utf8").replace(/import \* as guard .*/, "let guard;");
    const byUrl = (_, name = "index") => `"/node_modules/bloomery/dist/esm/${name}.js"`;
    project.write(`bare/${file}`, text.replace(/"bloomery(?:\/(\w+))?"/g, byUrl));
  }
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** The `result` that the page's script leaves. */
async function resultAt(url) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(url, { timeout: 120_000 });
  const result = await page.evaluate("globalThis.result");
  expect(errors).toEqual([]);
  return result;
}

function expectPageAndWorker(results, options?) {
  expect(results).toHaveLength(2);
  for (const result of results) expectScenario(result, options);
}

describe("a page and its worker in Chromium", () => {
  test("from a bare module script", async () => {
    expectPageAndWorker(await resultAt(`${(await serve(project.dir)).url}bare/`), BARE);
  });

  test("built by Vite", async () => {
    await project.exec(bin("vite"), "build");
    expectPageAndWorker(await resultAt((await serve(project.path("dist"))).url));
  });

  test("from Vite's development server", async () => {
    const { createServer } = await importTool("vite");
    const server = { host: "127.0.0.1", port: await freePort() };
    const vite = await createServer({ root: project.dir, logLevel: "error", server });
    onTestFinished(() => vite.close());
    expectPageAndWorker(await resultAt((await vite.listen()).resolvedUrls.local[0]));
  });

  test("built by webpack", async () => {
    const { default: webpack } = await importTool("webpack");
    const output = { path: project.path("webpack") };
    const stats = await promisify(webpack)({ mode: "production", context: project.dir, entry: "./page.js", output });
    const { errors, warnings } = stats.toJson();
    // The page holds the whole package and its test data, so webpack remarks on its size.
    expect(
      [...errors, ...warnings]
        .map(({ message }) => message)
        .filter((text) => !/size limit|performance recommendations/.test(text)),
    ).toEqual([]);
    project.write("webpack/index.html", '<meta charset="utf-8"><script src="main.js"></script>');
    expectPageAndWorker(await resultAt((await serve(output.path)).url));
  });
});

describe("a Content-Security-Policy", () => {
  test("of same-origin scripts lets the import pass, and first use names the cure", async () => {
    project.write("strict/index.html", '<script type="module" src="page.js"></script>');
    project.write(
      "strict/page.js",
      `import { BloomFilter } from "/node_modules/bloomery/dist/esm/index.js";
      try { new BloomFilter(); } catch (error) { globalThis.result = [error.message, error.cause.name]; }`,
    );
    const { url } = await serve(project.dir, { "content-security-policy": "script-src 'self'" });
    expect(await resultAt(`${url}strict/`)).toEqual([expect.stringContaining("'wasm-unsafe-eval'"), "CompileError"]);
  });

  test("with that cure lets everything run", async () => {
    const { url } = await serve(project.dir, { "content-security-policy": "script-src 'self' 'wasm-unsafe-eval'" });
    expectPageAndWorker(await resultAt(`${url}bare/`), BARE);
  });
});

test("a page and its worker in Firefox", async () => {
  project.write(
    "bare/firefox.html",
    `<script type="module">
      const outcome = await import("./page.js").then(() => result).catch((error) => [String(error)]);
      fetch("/", { method: "POST", body: JSON.stringify(outcome) });
    </script>`,
  );
  const { url, posted } = await serve(project.dir);
  await openInFirefox(`${url}bare/firefox.html`, project.path("profile"));
  expectPageAndWorker(await posted, BARE);
});
