import { onTestFinished } from "vitest";
import { guardOf } from "../../../guard/support.ts";
import { connect } from "../../support/index.ts";

/** Deadlines that a slow machine does not reach, and no audits, which would hide a wrong "absent". */
export const PATIENT = { timeout: 60_000, redisTimeout: 20_000, auditRate: 0, errorRate: 1e-6 };
/** For tests that wait for Redis to fail. */
export const IMPATIENT = { timeout: 60_000, redisTimeout: 1500, auditRate: 0, errorRate: 1e-6 };

/** A guard on a connection of its own, so that it shares nothing with another but Redis. */
export async function guardOn(target, table, options = {}, client = "ioredis", clientOptions = {}) {
  const { redis, close } = await connect(client, target, clientOptions);
  onTestFinished(close);
  return guardOf(table, { ...PATIENT, redis, keys: table.keys, ...options });
}

/** Two such guards, with their filter built. */
export async function twoGuards(target, table, options = {}, client = "ioredis", clientOptions = {}) {
  const guards = await Promise.all([1, 2].map(() => guardOn(target, table, options, client, clientOptions)));
  await Promise.all(guards.map((guard) => guard.ready()));
  return guards;
}

/** Stops a server, relay or deployment when the test ends. */
export function forTest(service) {
  onTestFinished(() => service.stop());
  return service;
}
