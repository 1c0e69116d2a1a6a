import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { launchChromium } from "../../../bench/harness/chromium.ts";
import { BloomFilter } from "../../../src/index.ts";
import { freePort } from "../support/server.ts";
import { until } from "../support/wait.ts";

const port = await freePort();
const url = `http://127.0.0.1:${port}/`;
const server = spawn(process.execPath, ["--import", "tsx", "examples/playground/serve.ts", "--port", `${port}`], {
  stdio: ["ignore", "ignore", "inherit"],
});
let browser: Browser;
let page: Page;

beforeAll(async () => {
  await until("the playground", async () => (await fetch(url)).ok);
  browser = await launchChromium();
});
afterAll(async () => {
  server.kill();
  await browser?.close();
});
beforeEach(async () => {
  page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const errors = [];
  page.on("pageerror", ({ message }) => errors.push(message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  await page.goto(url);
  return async () => {
    await page.close();
    expect(errors).toEqual([]);
  };
});

const text = (id) => page.textContent(`#${id}`);
const waitForText = (id, pattern) => page.locator(`#${id}`, { hasText: pattern }).waitFor();
const picture = () => page.locator("#bits").evaluate((canvas) => canvas.toDataURL());

async function type(key) {
  await page.fill("#key", key);
  await page.press("#key", "Enter");
}

async function lookUp(key) {
  await page.fill("#query", key);
  return text("answer");
}

test("a typed key sets bits and is found, until the filter is cleared", async () => {
  const empty = await picture();
  await type("apple");
  expect(await text("count")).toBe("1");
  expect(await picture()).not.toBe(empty);
  expect(await lookUp("apple")).toMatch(/probably added/);
  expect(await lookUp("pear")).toMatch(/never added/);
  await page.click("#clear");
  expect(await lookUp("apple")).toMatch(/never added/);
  await lookUp("");
  expect(await picture()).toBe(empty);
});

test("keys and file names stay text", async () => {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  await type(markup);
  expect(await text("recent")).toBe(markup);
  expect(await text("message")).toContain(markup);
  expect(await lookUp(markup)).toContain(markup);
  await page.setInputFiles("#file", { name: "<b>.txt", mimeType: "text/plain", buffer: Buffer.from("a\nb\n") });
  await waitForText("message", "<b>.txt: 2 keys");
  expect(await page.locator("img, b").count()).toBe(0);
});

test("a dropped file survives a change of options, and downloads as the filter that Node would build", async () => {
  const keys = Array.from({ length: 3000 }, (_, index) => `clé ${index}`);
  const dataTransfer = await page.evaluateHandle((contents) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([contents], "keys.txt"));
    return transfer;
  }, keys.join("\r\n"));
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
  await waitForText("message", "3,000 keys");
  await page.selectOption("#rate", "0.001");
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  const expected = BloomFilter.from(keys, { capacity: 500, errorRate: 0.001 }).export();
  expect(new Uint8Array(readFileSync(await download.path()))).toEqual(expected);
});

test("a file that is not UTF-8 is refused whole", async () => {
  const buffer = Buffer.from(`${"good\n".repeat(5000)}caf\xe9\n`, "latin1");
  await page.setInputFiles("#file", { name: "old.txt", mimeType: "text/plain", buffer });
  await waitForText("message", "Line 5001 is not valid UTF-8");
  expect(await lookUp("good")).toMatch(/never added/);
});

test("the chart follows the error rate", async () => {
  const markerHeight = async () => Number(await page.getAttribute("#chart circle", "cy"));
  const before = await markerHeight();
  await page.selectOption("#rate", "0.0001");
  expect(await markerHeight()).toBeLessThan(before);
  const { bitsPerKey } = BloomFilter.plan({ capacity: 1e6, errorRate: 0.0001 });
  expect(await text("plan")).toContain(`${Number(bitsPerKey.toPrecision(3))} bits each`);
});

test("the race times every library and fills the progress bar", async () => {
  await page.click("#race");
  await page.locator("#race:enabled").waitFor();
  expect(await text("verdict")).toMatch(/[\d.]+× the speed of bloomfilter/);
  expect(await page.getAttribute("#progress", "value")).toBe("1");
  const times = await page.locator("#lanes td:last-child").allTextContents();
  expect(times.map((time) => Number(time.replace(",", "")) > 0)).toEqual(Array(5).fill(true));
});
