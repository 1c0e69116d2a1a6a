import { waitUntil } from "cloudflare:workers";
import { CacheGuard } from "bloomery/guard";
import { scenario } from "./scenario.js";

const loads = { bare: 0, hooked: 0 };

/** Its first load takes long enough for the request that started it to end. */
function guardNamed(name, options) {
  const load = () =>
    new Promise((resolve) => setTimeout(resolve, ++loads[name] === 1 ? 500 : 0, `load ${loads[name]}`));
  return new CacheGuard({ name, load, concurrency: 1, ...options });
}

const guards = {
  bare: guardNamed("bare", { timeout: 1000 }),
  hooked: guardNamed("hooked", { timeout: 60_000, waitUntil }),
};

export default {
  async fetch(request) {
    const [, action, name] = new URL(request.url).pathname.split("/");
    if (action === "scenario") return Response.json(await scenario(Number(name)));
    const read = guards[name].get(1).catch((error) => error.reason);
    if (action === "read") return Response.json(await read);
    // Ending the request cancels its timers and promises, as a disconnect does.
    await scheduler.wait(1);
    return Response.json(loads[name]);
  },
};
