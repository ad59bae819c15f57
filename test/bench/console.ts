/** The console in Chromium, on a workspace with 10,000 agents that have all worked today, and a 10,000-event thread. */

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { launchChromium, openTab, signInLink } from "../browser/browser.ts";
import { call } from "../support/daemon.ts";
import type { DaemonProcess } from "../support/daemon-process.ts";
import { load, median, report, timeMs, withDaemon } from "./harness.ts";

const [AGENTS, EVENTS, EVENTS_A_TURN] = [10_000, 10_000, 7];
const CALL = call("memory.get", { key: "plan" });

async function fill({ admin }: DaemonProcess) {
  const agent = await admin.agent({ name: "veteran" });
  const agents = Array.from({ length: AGENTS - 1 }, (_, index) => ({ name: `a${index}`, profileId: agent.profileId }));
  await admin.post("/v1/apply", { agents });
  await load({ count: agents.length, atOnce: 64 }, (index) =>
    admin.post(`/v1/agents/a${index}/turns`, { input: "Hello", wait: true }),
  );
  const { threadId } = await agent.run(CALL);
  await load({ count: EVENTS / EVENTS_A_TURN - 1 }, () => agent.run(CALL, { threadId }));
  const [{ seq }] = (await admin.get(`${agent.path}/threads/${threadId}/events?order=desc&limit=1`)).data;
  assert.ok(seq >= EVENTS);
  return { agent, threadId };
}

/** The time until the page has drawn the element. */
const drawn = (page: Page, act: () => Promise<unknown>, selector: string, text = "") =>
  timeMs(async () => {
    await act();
    await page.waitForFunction(
      ([selector, text]) => [...document.querySelectorAll(selector)].at(-1)?.textContent?.includes(text),
      [selector, text],
    );
    await page.evaluate(() => new Promise(requestAnimationFrame));
  });

async function measureThread(page: Page, when: string, send: (text: string) => Promise<unknown>): Promise<void> {
  const keys = await load({ count: 20 }, () => drawn(page, () => page.keyboard.press("x"), "textarea"));
  report(`a key press, ${when}`, median(keys.latenciesMs), "ms", { atMost: 100 });
  const sends: number[] = [];
  for (let index = 0; index < 5; index++) {
    const key = `${when} ${index}`;
    sends.push(await drawn(page, () => send(call("memory.get", { key })), ".reply", key));
  }
  report(`from posting a turn to its reply, ${when}`, median(sends), "ms", { atMost: 500 });
}

async function stepBack(page: Page): Promise<void> {
  const shown = await page.evaluate(() => {
    document.querySelector(".conversation")!.scrollTop = 0;
    document.querySelector<HTMLElement>(".earlier")!.click();
    return document.querySelectorAll(".bubble").length;
  });
  await page.waitForFunction((shown) => document.querySelectorAll(".bubble").length > shown, shown);
}

export default () =>
  withDaemon({}, async (daemon) => {
    const { agent, threadId } = await fill(daemon);
    const summary = () => daemon.admin.get("/v1/console/summary");
    report("the first summary since the daemon started", await timeMs(summary), "ms");
    report("each later one", median((await load({ count: 200 }, summary)).latenciesMs), "ms", { atMost: 10 });

    const browser = await launchChromium();
    try {
      const { page, faults } = await openTab(browser);
      const link = await signInLink(daemon.admin);
      const go = (place: string) => () => page.evaluate((place) => location.assign(`#/${place}`), place);
      const second = { atMost: 1000 };
      report("signing in, to the overview", await drawn(page, () => page.goto(link), "tbody tr"), "ms", second);
      report("the list of 10,000 agents", await drawn(page, go("agents"), ".pager"), "ms", second);
      const search = () => page.getByLabel("Find an agent").fill("a9876");
      report("finding one", await drawn(page, search, "tbody tr", "a9876"), "ms", second);
      report(
        "opening the 10,000-event thread",
        await drawn(page, go(`agents/${agent.id}/threads/${threadId}`), ".turn"),
        "ms",
        second,
      );
      await page.focus("textarea");
      const send = (text: string) => agent.start(text, { threadId });
      await measureThread(page, "at its end", send);

      const earlier: number[] = [];
      while (await page.evaluate(() => document.querySelector(".earlier") !== null)) {
        earlier.push(await drawn(page, () => stepBack(page), ".turn"));
      }
      report("the slowest step back through all of it", Math.max(...earlier), "ms", second);
      await measureThread(page, "with all of it shown", send);

      await go(`roles/${(await daemon.admin.get("/v1/roles/veteran")).id}`)();
      await page.locator(".entry input").fill("tool:builtin:web.*");
      const review = page.locator(".primary:enabled");
      await review.waitFor();
      report("the review of an edit to their role", await drawn(page, () => review.click(), "dialog .card"), "ms", {
        atMost: 2000,
      });
      assert.deepEqual(faults, []);
    } finally {
      await browser.close();
    }
  });
