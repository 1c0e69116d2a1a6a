// The runtimes and bundlers that ../tools installs, with their telemetry and update checks off.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";

export const TOOLS = fileURLToPath(new URL("../tools", import.meta.url));

if (!existsSync(join(TOOLS, "node_modules"))) throw new Error(`The runtimes are not installed: run npm ci in ${TOOLS}`);

export const ENV = {
  // What npm and Vitest put there would steer the tools away from their defaults.
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(NODE_ENV|VITEST.*|TEST|MODE)$/.test(name))),
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  NO_COLOR: "1",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
  npm_config_update_notifier: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_LOG_PATH: join(tmpdir(), "bloomery-wrangler.log"),
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
};

export function bin(name: string): string {
  return join(TOOLS, "node_modules/.bin", name);
}

export function importTool(name: string) {
  return import(pathToFileURL(createRequire(`${TOOLS}/`).resolve(name)).href);
}

/** Returns what the command prints. If it fails, the error holds all of its output. */
export async function exec(cwd: string, command: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(command, args, { cwd, env: ENV, maxBuffer: 1 << 26 })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}
