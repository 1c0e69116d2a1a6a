import { execFileSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";

/** The `chromium` in PATH, or the browser that CHROMIUM names. It can reach only loopback. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"],
  });
}
