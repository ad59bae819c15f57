/** Drives the console in Chromium. Every test also fails on a console error, and so on any breach of the page's policy. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, before, type TestContext, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { verifyReceipt } from "../../actors/receipt/verify.ts";
import { folderWith, runWrit } from "../support/cli.ts";
import { call, EXAMPLE_PLUGINS, startTestDaemon, useDaemon } from "../support/daemon.ts";
import { eventually } from "../support/eventually.ts";
import { inOrder } from "../support/mock-model.ts";
import { launchChromium, openTab, signInLink } from "./browser.ts";
import { fullWorkspace, PAGES, quickstartWorkspace, refund } from "./sample.ts";

const PHONE = { viewport: { width: 375, height: 720 }, isMobile: true, hasTouch: true };
const MARKUP = '<img src=x onerror=alert(1) class="injected"><script>alert(2)</script>';

const daemon = useDaemon({ toolsets: EXAMPLE_PLUGINS });
let browser: Browser;
before(async () => void (browser = await launchChromium()));
after(() => browser.close());

/** Chromium logs each refused request as an error, so a test names the statuses that it brings about. */
async function tab(
  context: TestContext,
  { refusals = [], ...options }: BrowserContextOptions & { refusals?: (number | string)[] } = {},
) {
  const { page, faults } = await openTab(browser, options);
  context.after(async () => {
    await page.context().close();
    assert.deepEqual(
      faults.filter(
        (fault) => !refusals.some((status) => fault.startsWith("Failed to load") && fault.includes(`${status}`)),
      ),
      [],
    );
  });
  return page;
}

const heading = (page: Page, name: string) => page.getByRole("heading", { name, level: 1 }).waitFor();
const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const sees = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();

/** The parts of a page arrive one by one, so a test waits for what it expects, and never reads just once. */
const shows = (part: Locator, pattern: RegExp) =>
  eventually(
    () => part.innerText(),
    (text) => pattern.test(text),
  );
const lists = (parts: Locator, expected: string[]) =>
  eventually(
    () => parts.allInnerTexts(),
    (texts) => isDeepStrictEqual(texts, expected),
  );
const messages = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => `Message ${from + at}`);

async function visit(page: Page, place: string): Promise<void> {
  await page.goto(`${daemon.url()}/console/#/${place}`);
  await page.reload();
  await page.locator("main h1").waitFor();
  await page.waitForFunction(() => document.querySelector(".loading") === null);
}

async function signedIn(
  context: TestContext,
  api: any,
  place: string,
  options?: Parameters<typeof tab>[1],
  fields?: object,
) {
  const page = await tab(context, options);
  await page.goto(await signInLink(api, fields));
  await heading(page, "Overview");
  await visit(page, place);
  return page;
}

test("the link from writ console signs in once, and signing out ends the session", async (context) => {
  const link = (await runWrit(["console", "--data", daemon.settings.data])).stdout.trim();
  const [page, another] = [await tab(context), await tab(context, { refusals: [401] })];
  await page.goto(daemon.url());
  await heading(page, "Sign in to Writ");
  await page.goto(link);
  await heading(page, "Overview");
  assert.doesNotMatch(page.url(), /writ-link/);
  assert.deepEqual(await page.context().cookies(), []);
  await another.goto(link);
  await sees(another, "has been used, or has expired");

  await page.reload();
  const token = await page.evaluate(() =>
    Object.values(localStorage).find((value) => value.startsWith("writ-session")),
  );
  await daemon.withKey(token).get("/v1/roles");
  await button(page, "Sign out").click();
  await sees(page, "You have signed out");
  assert.equal((await daemon.withKey(token).send("GET", "/v1/roles")).status, 401);
});

test("a session that is ended elsewhere leaves the page", async (context) => {
  const api = await daemon.workspace();
  const page = await signedIn(context, api, "roles", { refusals: [401] });
  await api.delete("/v1/console/sessions");
  await sees(page, "Your session has ended");
});

test("behind a proxy's prefix it works, and says so while the daemon is out of reach", async (context) => {
  let isDown = false;
  const proxy = createServer(({ url, method, headers }, response) => {
    if (isDown || !url!.startsWith("/writ/")) return void response.writeHead(502).end("Bad Gateway");
    request(daemon.url() + url!.slice("/writ".length), { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    ).end();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const page = await tab(context, { refusals: [502] });
  context.after(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/writ`;
  await page.goto((await runWrit(["console", "--data", daemon.settings.data, "--url", url])).stdout.trim());
  await sees(page, "No agents yet");
  await page.goto(`${url}/console`);
  await sees(page, "No agents yet");
  isDown = true;
  await sees(page, "The daemon did not answer");
  await sees(page, "out of reach");
  isDown = false;
  await page.getByText("out of reach").waitFor({ state: "detached" });
});

test("a chat shows each call's verdict and reason, and a reply as it streams", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  const calls = [{ name: "billing__refund", input: { order: "A2", region: "us", amount: 45 } }];
  const halting = { text: ["Let me ", "think about ", "that"], fault: "stall" } as const;
  await api.model(context, inOrder({ calls }, "I can refund only EU orders.", halting as any), { tags: ["default"] });
  const page = await signedIn(context, api, `agents/${support.id}`);
  await page.getByLabel("Message").fill("Refund order A2");
  await page.keyboard.press("Enter");
  await sees(page, "I can refund only EU orders.");
  await shows(page.locator(".timeline"), /Model call.*billing\.refund\s+deny.*input\.region is "us".*Model call/s);
  await page.locator(".turn").getByText("completed").waitFor();

  await page.keyboard.type("Why?");
  await page.keyboard.press("Enter");
  await page.locator(".draft", { hasText: "Let me think" }).waitFor();
  await button(page, "Cancel").click();
  await sees(page, "Cancelled by console:on-call");
  assert.equal((await api.get(`${support.path}/threads`)).data.length, 1);
});

test("a thread that is opened in the midst of a reply marks the start as missing", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  let write: (content: string) => void = () => {};
  const model = createServer((_request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    write = (content) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`);
    write("Do not ");
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  context.after(() => model.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`;
  await api.post("/v1/models", { name: "slow", api: "openai-chat", baseUrl, model: "m", tags: ["default"] });
  const [turn] = await Promise.all([support.start("Shall I?"), once(model, "request")]);
  const page = await signedIn(context, api, `agents/${support.id}/threads/${turn.threadId}`);
  const writing = setInterval(() => write("go "), 50);
  await shows(page.locator(".draft"), /^… go/).finally(() => clearInterval(writing));
  await button(page, "Cancel").click();
});

test("a refused message keeps its text and says why, and resuming lets it through", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  const page = await signedIn(context, api, `agents/${support.id}`, { refusals: [409] });
  await button(page, "Suspend").click();
  await button(page, "Cancel its turns and suspend").click();
  await button(page, "Resume").waitFor();
  await page.getByLabel("Message").fill(refund(20));
  await button(page, "Send").click();
  await shows(page.getByRole("alert"), /suspended/);
  await button(page, "Resume").click();
  await button(page, "Suspend").waitFor();
  await button(page, "Send").click();
  await sees(page, '"refunded":true');
});

test("a restored agent says why it is held, and can be suspended without running first", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  await support.run(refund(250));
  const cwd = folderWith(context);
  await runWrit(["backup", "saved", "--data", daemon.settings.data], { cwd });
  await runWrit(["restore", "saved"], { cwd });
  const twin = await startTestDaemon({ data: join(cwd, "data"), toolsets: EXAMPLE_PLUGINS });
  const page = await tab(context);
  try {
    await page.goto((await runWrit(["console", "-w", api.name], { cwd })).stdout.trim());
    await page.getByRole("link", { name: "support" }).first().click();
    await sees(page, "may have run since the backup");
    await button(page, "Resume").waitFor();
    for (const name of ["Suspend", "Cancel its turns and suspend"]) await button(page, name).click();
    await page.getByRole("heading", { name: "support suspended" }).waitFor();
    await page.close();
  } finally {
    await twin.close();
  }
});

test("on a phone, an approval arrives by itself, shows its exact input, and runs once approved", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  const page = await signedIn(context, api, "approvals", PHONE, { scopes: ["approve"] });
  await sees(page, "Nothing is waiting");
  const order = `A1\u202e\u200b\u00a0\u3164\u{e0041}\ufe0f\\u202e"${"long".repeat(1500)}`;
  const turn = await support.run(refund(250, { order }));
  const shown = await page.locator(".wait pre").innerText();
  assert.deepEqual(JSON.parse(shown), turn.waits[0].input);
  assert.match(shown, /^[\n -~]+$/);
  await sees(page, "characters that would not show");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);

  await button(page, "Approve").tap();
  await sees(page, /approved by console:on-call/);
  assert.equal((await support.settled(turn)).status, "completed");
  assert.equal((await support.results(turn))[0].output.order, order);
});

test("a card that someone else answers keeps its place, and the keyboard answers the others", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  const asker = await api.agent();
  const [first, second] = [await support.run(refund(101)), await support.run(refund(102))];
  const question = await asker.run(call("wait.ask", { question: "Which one?" }));
  const page = await signedIn(context, api, "approvals");
  await page.getByLabel("Your answer").waitFor();
  const place = () => button(page, "Approve").last().boundingBox();
  const before = await place();
  await support.resolve(first.waits[0], { decision: "approve" });
  await sees(page, /approved by operator/);
  assert.deepEqual(await place(), before);

  await page.getByLabel("Reason").pressSequentially("Too much");
  for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await sees(page, /denied by console:on-call/);
  assert.equal((await support.events(second, "wait.resolved"))[0].data.reason, "Too much");
  await page.getByLabel("Your answer").fill("007");
  await page.keyboard.press("Enter");
  await sees(page, /answered by console:on-call/);
  assert.equal((await asker.events(question, "wait.resolved"))[0].data.result, "007");
});

test("a role edit is linted, tried and reviewed before it is saved", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  await support.run(refund(90));
  const role = await api.get("/v1/roles/eu-refunds");
  const page = await signedIn(context, api, `roles/${role.id}`);
  const limit = page.getByLabel("Value").nth(2);
  for (const [typed, finding] of [
    ["fifty", /a finite number/],
    ["“50”", /straight double quotes/],
  ] as const) {
    await limit.fill(typed);
    await sees(page, finding);
    await button(page, "Review and save").and(page.locator(":disabled")).waitFor();
  }
  await limit.fill("50");
  await page.reload();
  await page.getByLabel("Agent", { exact: true }).fill("support");
  await page.getByLabel("Tool", { exact: true }).last().fill("billing.refund");
  await page.getByLabel("Input").fill('{"order": "A1", "region": "eu", "amount": 80}');
  await button(page, "Decide, and run nothing").click();
  await sees(page, "With this edit");
  await lists(page.locator(".verdict .badge"), ["allow", "deny"]);

  await button(page, "Review and save").click();
  await sees(page, "1 of 1 call in the last 30 days");
  await shows(page.getByRole("dialog"), /Access of support\s+narrower billing\.refund/);
  assert.equal((await api.get(`/v1/roles/${role.id}`)).version, 1);
  await button(page, "Save the role").click();
  await sees(page, "Version 2");
  role.allow[1].where[2].value = 50;
  assert.deepEqual((await api.get(`/v1/roles/${role.id}`)).allow, role.allow);
  assert.equal((await api.get("/v1/audit")).data[0].by, "console:on-call");
  await visit(page, "roles/grid");
  await shows(page.getByRole("row", { name: "billing.refund" }), /conditional/);
});

test("a role is made and deleted, and an edit never overwrites someone else's", async (context) => {
  const api = await daemon.workspace();
  const page = await signedIn(context, api, "roles/new", { refusals: [412] });
  async function saveAllowing(selector: string) {
    await page.getByLabel("Tool", { exact: true }).first().fill(selector);
    await button(page, "Review and save").click();
    await button(page, "Save the role").click();
  }
  await page.getByLabel("Name").fill("reader");
  await saveAllowing("tool:builtin:memory.get");
  await page.waitForURL(/roles\/role_/);
  await visit(page, new URL(page.url()).hash.slice(2));
  await api.patch("/v1/roles/reader", { allow: [] });
  await saveAllowing("tool:builtin:memory.*");
  await sees(page, "is at version 2, not 1");
  assert.deepEqual((await api.get("/v1/roles/reader")).allow, []);
  await page.reload();
  await sees(page, "has changed since your edit began");
  for (const name of ["Discard", "Delete", "Delete the role"]) await button(page, name).click();
  await heading(page, "Roles");
  assert.equal((await api.send("GET", "/v1/roles/reader")).status, 404);
});

test("a receipt is verified in the browser, and an altered one is not", async (context) => {
  const { api, support } = await quickstartWorkspace(daemon);
  const turn = await support.run(refund(250, { order: "Café ☕" }));
  const page = await signedIn(context, api, `agents/${support.id}/threads/${turn.threadId}`);
  await button(page, "Approve").click();
  await button(page, "Receipt").click();
  await sees(page, "Verified in this browser");
  await shows(page.getByRole("dialog"), /billing\.refund\s+ask\s+ok\s+console:on-call/);
  const [saved] = await Promise.all([page.waitForEvent("download"), button(page, "Save receipt").click()]);
  const text = readFileSync(await saved.path(), "utf8");
  assert.ok(verifyReceipt(JSON.parse(text), await api.get("/v1/signing-keys")).valid);

  await page.keyboard.press("Escape");
  await page.route("**/receipt", (route) => route.fulfill({ body: text.replaceAll('"amount":250', '"amount":25') }));
  await button(page, "Receipt").click();
  await sees(page, /does not hold.*An event was changed/);
});

test("a long thread shows its end, and its earlier turns on request", async (context) => {
  const api = await daemon.workspace();
  const agent = await api.agent();
  const { threadId } = await agent.run("Message 0");
  for (let index = 1; index < 70; index++) await agent.run(`Message ${index}`, { threadId });
  const page = await signedIn(context, api, `agents/${agent.id}/threads/${threadId}`);
  await lists(page.locator(".bubble"), messages(20, 70));
  await button(page, "Show earlier turns").click();
  await button(page, "Show earlier turns").waitFor({ state: "detached" });
  await lists(page.locator(".bubble"), messages(0, 70));
  await page.getByLabel("Message").fill("The last");
  await page.keyboard.press("Enter");
  await page.locator(".turn", { hasText: "The last" }).getByText("completed").waitFor();
  await eventually(
    () => page.getByRole("log").evaluate((log) => log.scrollHeight - log.scrollTop - log.clientHeight),
    (unreadPixels) => unreadPixels < 2,
  );
});

test("a feed shows its newest message first", async (context) => {
  const api = await daemon.workspace();
  const feed = await api.post("/v1/feeds", { name: "news" });
  for (const data of ["old", "new"]) await api.post("/v1/feeds/news/messages", { data });
  const page = await signedIn(context, api, `feeds/${feed.id}`);
  await lists(page.locator("td .preview"), ['"new"', '"old"']);
});

test("markup stays text on every page and in every dialog", async (context) => {
  const { api, places } = await fullWorkspace(daemon, MARKUP);
  const page = await signedIn(context, api, "overview", { colorScheme: "dark" });
  for (const place of places) {
    await visit(page, place);
    for (const opener of await page
      .locator("main [aria-haspopup=dialog]:enabled")
      .all()
      .then((all) => all.slice(0, 5))) {
      await opener.click();
      await page.waitForFunction(() => document.querySelector("dialog[open]") && !document.querySelector(".loading"));
      assert.equal(await page.locator(".injected, body script, [role=alert]").count(), 0, place);
      await page.keyboard.press("Escape");
    }
    if (!/toolsets/.test(place)) await sees(page, "<img src=x onerror=alert(1)");
    assert.equal(await page.locator(".injected, body script, [role=alert]").count(), 0, place);
  }
});

test("every page of an empty workspace fits a phone, with no error", async (context) => {
  const page = await signedIn(context, await daemon.workspace(), "overview", PHONE, { scopes: [] });
  for (const place of PAGES) {
    await visit(page, place);
    assert.equal(await page.getByRole("alert").count(), 0, place);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width, place);
  }
});
