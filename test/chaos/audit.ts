/** Holds all that the daemon has on record against what its clients were told and what the bank saw. */

import { setTimeout as sleep } from "node:timers/promises";
import { verifyReceiptWith } from "../../actors/receipt/verify.ts";
import type { HttpClient } from "../support/daemon.ts";
import { callsOf, describeSite, done, roleChangesBy, roleChangesIn, sitesLeftBy } from "../support/effects.ts";
import { quickCheck } from "../support/receipts.ts";
import type { Acknowledged } from "./load.ts";
import { AGENTS, LISTENERS, type Stage, TELLERS } from "./stage.ts";

/** How long anything may take to finish before it counts as stuck. */
const PATIENCE_MS = 60_000;

const KINDS = [
  "turns lost",
  "effects repeated",
  "threads broken",
  "receipts invalid",
  "effects misreported",
  "writes lost",
  "wakes lost or repeated",
  "firings lost or repeated",
  "unexpected replies",
] as const;
export type Faults = Record<(typeof KINDS)[number], string[]>;

async function listAll(api: HttpClient, path: string): Promise<any[]> {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await api.get(`${path}?limit=1000${cursor && `&cursor=${cursor}`}`);
    items.push(...page.data);
    cursor = page.nextCursor;
  }
  return items;
}

/** Gives the value once it is `settled`, or as it stands when patience runs out. No route waits for a timer's end. */
async function eventually(read: () => Promise<any>, settled: (value: any) => boolean, deadlineMs: number) {
  for (;;) {
    const value = await read();
    if (settled(value) || Date.now() > deadlineMs) return value;
    await sleep(50);
  }
}

const repeats = (values: unknown[]) => values.length - new Set(values).size;

/** Stops the schedule, lets everything finish, and reads each agent's turns, oldest first. */
async function comeToRest(api: HttpClient) {
  const schedule = await api.get("/v1/agents/clock/schedules/tick");
  await api.delete("/v1/agents/clock/schedules/tick");
  const turns: any[] = [];
  const deadlineMs = Date.now() + PATIENCE_MS;
  // The tellers come first, since their turns publish what the listeners have yet to hear.
  for (const name of AGENTS) {
    const agent = `/v1/agents/${name}`;
    if (LISTENERS.includes(name)) {
      await eventually(
        () => api.get(`${agent}/subscriptions/news`),
        ({ behind }) => behind === 0,
        deadlineMs,
      );
    }
    for (const turn of (await listAll(api, `${agent}/turns`)).reverse()) {
      const read = () => api.get(`${agent}/turns/${turn.id}`);
      turns.push({
        ...(turn.endedAt ? turn : await eventually(read, ({ endedAt }) => endedAt, deadlineMs)),
        name,
        agent,
      });
    }
  }
  return { schedule, turns };
}

/** Gives the calls that the receipts prove. */
async function checkTurns(api: HttpClient, turns: any[], told: Acknowledged, faults: Faults): Promise<any[]> {
  const byRef = new Map(turns.map(({ id, metadata }) => [metadata.ref, id]));
  for (const [ref, id] of told.turns) if (byRef.get(ref) !== id) faults["turns lost"].push(`${ref} is not ${id}`);
  const refs = turns.flatMap(({ metadata }) => metadata.ref ?? []);
  if (repeats(refs) > 0) faults["effects repeated"].push(`${repeats(refs)} posts made a second turn`);

  const check = quickCheck(await api.get("/v1/signing-keys"));
  const calls = [];
  for (const { id, agent, status, error, endedAt } of turns) {
    if (status === "failed") faults["threads broken"].push(`${id} failed: ${error.message}`);
    if (!endedAt) faults["turns lost"].push(`${id} is still ${status}`);
    else {
      const receipt = await api.get(`${agent}/turns/${id}/receipt`);
      const proof = verifyReceiptWith(receipt, check);
      if (proof.valid) calls.push(...callsOf(proof, receipt.events).map((call) => ({ ...call, agent })));
      else faults["receipts invalid"].push(`${id}: ${proof.problem}`);
    }
  }
  return calls;
}

/** A thread is whole if the strict model accepts its transcript for one more turn. */
async function checkThreads({ daemon, model }: Stage, turns: any[], faults: Faults): Promise<void> {
  const threads = new Map(turns.filter(({ trigger }) => trigger === "api").map((turn) => [turn.threadId, turn.agent]));
  for (const [threadId, agent] of threads) {
    const { status } = await daemon.admin.post(`${agent}/turns`, { input: "Still there?", threadId, wait: true });
    if (status !== "completed") faults["threads broken"].push(`A new turn on ${threadId} is ${status}`);
  }
  faults["threads broken"].push(...model.violations);
}

function checkPayments({ bank }: Stage, calls: any[], faults: Faults): void {
  const refOf = ({ input }: any) => input.query?.ref ?? input.ref ?? input.prompt;
  const statuses = new Map(calls.filter(refOf).map((call) => [refOf(call), call.status]));
  for (const ref of new Set([...statuses.keys(), ...bank.payments.keys()])) {
    const [paid, status] = [bank.payments.get(ref) ?? 0, statuses.get(ref) ?? "not on record"];
    if (paid > 1) faults["effects repeated"].push(`${ref} was paid ${paid} times`);
    if (status !== "unknown" && paid > 0 !== (status === "ok")) {
      faults["effects misreported"].push(`${ref} was paid ${paid} times, and is ${status}`);
    }
  }
}

/** Notes how the two lists differ, as to their items or how often they have them. */
function compare(what: string, found: string[], recorded: string[], faults: Faults): void {
  const unmatched = [...found];
  for (const item of recorded) {
    if (unmatched.includes(item)) unmatched.splice(unmatched.indexOf(item), 1);
    else faults["writes lost"].push(`${what} is missing: ${item}`);
  }
  faults["effects repeated"].push(...unmatched.map((item) => `${what} has no call on record: ${item}`));
}

async function checkSites(api: HttpClient, calls: any[], faults: Faults): Promise<void> {
  for (const name of TELLERS) {
    const agent = `/v1/agents/${name}`;
    const sites = await listAll(api, `${agent}/sites`);
    compare("A site", sites.map(describeSite), sitesLeftBy(calls.filter((call) => call.agent === agent)), faults);
    for (const { url } of sites) {
      if ((await (await fetch(url)).text()) !== name) faults["writes lost"].push(`${url} does not show its page`);
    }
  }
}

async function checkRoles(api: HttpClient, calls: any[], faults: Faults): Promise<void> {
  compare("A change to a role", roleChangesIn(await listAll(api, "/v1/audit")), roleChangesBy(calls), faults);
  const idsOf = (tool: string) => done(calls, tool).map(({ output }) => output.id);
  const standing = (await listAll(api, "/v1/roles")).flatMap(({ id, name }) => (name.startsWith("ref") ? [id] : []));
  compare("A role", [...standing, ...idsOf("roles.delete")], idsOf("roles.create"), faults);
}

async function checkStored(api: HttpClient, calls: any[], told: Acknowledged, faults: Faults): Promise<void> {
  for (const path of told.stored) {
    const { text } = await api.send("GET", path);
    if (!text.includes(`"value":"${path.split("/").at(-1)}"`)) faults["writes lost"].push(`${path} gives ${text}`);
  }
  for (const agent of AGENTS.map((name) => `/v1/agents/${name}`)) {
    const own = calls.filter((call) => call.agent === agent);
    const artifacts = new Map((await listAll(api, `${agent}/artifacts`)).map(({ path, version }) => [path, version]));
    for (const { output } of done(own, "images.generate")) {
      const version = artifacts.get(output.path) ?? 0;
      if (version !== 1)
        faults[version ? "effects repeated" : "writes lost"].push(`${output.path} has ${version} versions`);
    }
    const versions = {
      "memory.set": (await api.send("GET", `${agent}/memory/tally`)).body.version,
      "artifacts.write": artifacts.get("tally"),
    };
    for (const [tool, version = 0] of Object.entries(versions)) {
      const recorded = done(own, tool).length;
      const kind = version > recorded ? "effects repeated" : "writes lost";
      if (version !== recorded) faults[kind].push(`${agent}: ${recorded} calls of ${tool} made ${version} versions`);
    }
  }
}

async function checkFeed(api: HttpClient, turns: any[], published: string[], faults: Faults): Promise<number> {
  const messages = await listAll(api, "/v1/feeds/news/messages");
  const held = messages.map(({ data }) => data);
  faults["writes lost"].push(
    ...published.filter((data) => !held.includes(data)).map((data) => `The feed lacks ${data}`),
  );
  if (held.length > published.length) faults["effects repeated"].push("The feed holds more than was published");
  for (const listener of LISTENERS) {
    const woken = turns.filter(({ name }) => name === listener).map(({ metadata }) => metadata.seq);
    if (woken.join() !== messages.map(({ seq }) => seq).join()) {
      faults["wakes lost or repeated"].push(`${listener} was woken by ${woken.join()} of ${messages.length} messages`);
    }
  }
  return messages.length;
}

function checkSchedule({ createdAt, nextAt, fired, missed, skipped }: any, turns: any[], faults: Faults): void {
  const instants = turns.flatMap(({ metadata }) => metadata.dueAt ?? []);
  const due = Math.round((Date.parse(nextAt) - Date.parse(createdAt)) / 1000) - 1;
  const turnsBefore = instants.filter((dueAt) => dueAt < nextAt).length;
  if (repeats(instants) > 0 || turnsBefore !== fired || fired + missed + skipped !== due) {
    const story = { due, fired, missed, skipped, turns: turnsBefore, repeats: repeats(instants) };
    faults["firings lost or repeated"].push(JSON.stringify(story));
  }
}

export async function audit(stage: Stage, told: Acknowledged) {
  const api = stage.daemon.admin;
  const faults = Object.fromEntries(KINDS.map((kind) => [kind, [] as string[]])) as Faults;
  faults["unexpected replies"].push(...told.surprises);
  const { schedule, turns } = await comeToRest(api);
  const calls = await checkTurns(api, turns, told, faults);
  await checkThreads(stage, turns, faults);
  checkPayments(stage, calls, faults);
  await checkStored(api, calls, told, faults);
  await checkSites(api, calls, faults);
  await checkRoles(api, calls, faults);
  const published = [...told.messages, ...done(calls, "feeds.publish").map(({ input }) => input.data)];
  const messages = await checkFeed(api, turns, published, faults);
  checkSchedule(schedule, turns, faults);
  const attempted = new Set(calls.map(({ tool }) => tool));
  for (const { tool, status } of calls) if (status === "ok") attempted.delete(tool);
  faults["unexpected replies"].push(...[...attempted].map((tool) => `No call of ${tool} succeeded`));
  const work = {
    turns: turns.length,
    "payments by OpenAPI": done(calls, "bank.pay").length,
    "payments by a plugin": done(calls, "till.pay").length,
    images: done(calls, "images.generate").length,
    "sites published": done(calls, "sites.publish").length,
    "changes to roles": roleChangesBy(calls).length,
    "calls left unknown": calls.filter(({ status }) => status === "unknown").length,
    "feed messages": messages,
    firings: schedule.fired as number,
  };
  return { work, faults };
}
