import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { CHECKOUT, Project } from "./support/project.ts";
import { startWorker } from "./support/workerd.ts";

const project = new Project();

test("the example Worker lets every listed id through to the origin, and almost no other", async () => {
  await project.install();
  const dir = project.path("edge-worker");
  cpSync(`${CHECKOUT}/examples/edge-worker`, dir, { recursive: true });

  let originRequests = 0;
  const origin = createServer(({ method, url }, response) => {
    originRequests++;
    response.end(`origin: ${method} ${url}`);
  });
  await once(origin.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => origin.close().closeAllConnections());
  const upstream = `http://127.0.0.1:${origin.address().port}`;
  const worker = await startWorker(dir, [], { compatibilityDate: "2026-04-01", upstream });
  const address = await worker.ready;
  const ask = async (path, method = "GET") => {
    const response = await fetch(new URL(path, address), { method });
    return `${response.status} ${await response.text()}`;
  };

  const ids = readFileSync(`${dir}/ids.txt`, "utf8").trim().split("\n");
  const passing = [...ids.map((id) => `/products/${encodeURIComponent(id)}`), "/products/oak-desk/reviews?page=2"];
  for (const path of [...passing, "/", "/products/", "/products/%E9"]) {
    expect(await ask(path)).toBe(`200 origin: GET ${path}`);
  }
  expect(await ask("/products/new-product", "PUT")).toBe("200 origin: PUT /products/new-product");

  originRequests = 0;
  let refused = 0;
  for (let id = 0; id < 300; id++) if ((await ask(`/products/guess-${id}`)) === "404 No such product\n") refused++;
  expect(refused + originRequests).toBe(300);
  expect(originRequests).toBeLessThan(5);
});
