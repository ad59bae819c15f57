/** Chromium, kept off the network, and tabs that are signed in to the console. */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";

const OFFLINE_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
  if (!executablePath)
    throw new Error("There is no chromium on PATH. Install it, or set CHROMIUM to a browser's path.");
  return chromium.launch({ executablePath, args: OFFLINE_FLAGS });
}

/** Brings out a test that counts on being quicker than the page, or on the order of its requests. */
async function slowDown(page: Page): Promise<void> {
  const session = await page.context().newCDPSession(page);
  await session.send("Emulation.setCPUThrottlingRate", { rate: 1 + Math.random() * 4 });
  await page.route(
    "**/v1/**",
    (route) => void setTimeout(() => void route.continue().catch(() => {}), Math.random() * 150),
  );
}

/** A tab with storage of its own. `faults` gathers its console's errors, policy violations among them. */
export async function openTab(browser: Browser, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const page = await context.newPage();
  if (process.env.SLOW_BROWSER) await slowDown(page);
  const faults: string[] = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`));
  return { page, faults };
}

export async function signInLink(api: { post(path: string, body: object): Promise<any> }, fields: object = {}) {
  const { listeningOn, path } = await api.post("/v1/console/links", { name: "on-call", ...fields });
  return `${listeningOn}${path}`;
}
