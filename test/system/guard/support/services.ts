import { fork } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { addressOf, CLIENTS } from "../../support/index.ts";

async function startService(settings) {
  const child = fork(new URL("service.ts", import.meta.url), [JSON.stringify(settings)], {
    execArgv: ["--import", "tsx"],
  });
  const waiting = new Map();
  const expect = (ticket) => new Promise((resolve, reject) => waiting.set(ticket, { resolve, reject }));
  child.on("message", ({ ticket, result, error }) => {
    const { resolve, reject } = waiting.get(ticket);
    waiting.delete(ticket);
    if (error) reject(Object.assign(new Error(), error));
    else resolve(result);
  });
  child.on("exit", () => {
    for (const { reject } of waiting.values()) reject(new Error("The process ended"));
  });
  const kill = async () => child.kill("SIGKILL") && (await once(child, "exit"));
  onTestFinished(kill);
  await expect(0);
  let tickets = 0;
  return {
    kill,
    signal: (name) => child.kill(name),
    /** Runs one of the calls in service.ts. */
    call(name, ...args) {
      child.send({ ticket: ++tickets, name, args });
      return expect(tickets);
    },
  };
}

/** Processes with a guard each, on the three clients in turn. They end with the test. */
export function startServices(count, postgres, redis, options) {
  const settings = { url: postgres.url, address: addressOf(redis), options };
  return Promise.all(
    Array.from({ length: count }, (_, index) => startService({ ...settings, client: CLIENTS[index % 3] })),
  );
}

/** The sum of one statistic. */
export async function total(services, name) {
  const stats = await Promise.all(services.map((service) => service.call("stats")));
  return stats.reduce((sum, each) => sum + each[name], 0);
}
