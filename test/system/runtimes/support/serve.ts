import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

/** Serves a folder on loopback until the test ends. `posted` is the first JSON that a page posts to it. */
export async function serve(dir: string, headers = {}) {
  let onPost: (body: unknown) => void;
  const posted = new Promise((resolve) => {
    onPost = resolve;
  });
  const server = createServer(async (request, response) => {
    if (request.method === "POST") onPost(await json(request));
    const path = new URL(request.url, "http://localhost").pathname.replace(/\/$/, "/index.html");
    const body = await readFile(join(dir, path)).catch(() => undefined);
    response
      .writeHead(body ? 200 : 404, { "content-type": TYPES[extname(path)] ?? "text/plain", ...headers })
      .end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, posted };
}
