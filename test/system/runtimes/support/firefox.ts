import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Nothing but the page is fetched. */
const PREFERENCES = {
  "app.normandy.enabled": false,
  "app.update.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "toolkit.telemetry.enabled": false,
};

/** Shows the page until the test ends. Playwright drives only its own build of Firefox, so the page must report back. */
export async function openInFirefox(url: string, profile: string): Promise<void> {
  mkdirSync(profile);
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const firefox = spawn(
    process.env.FIREFOX ?? "firefox-esr",
    ["--headless", "--no-remote", "--profile", profile, url],
    {
      env: { ...process.env, HOME: profile, MOZ_CRASHREPORTER_DISABLE: "1" },
      stdio: "ignore",
      detached: true,
    },
  );
  await once(firefox, "spawn");
  const exited = once(firefox, "exit");
  onTestFinished(async () => {
    // The whole group, so that no content process still writes to the profile.
    process.kill(-firefox.pid, "SIGKILL");
    await exited;
  });
}
