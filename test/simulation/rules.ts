/** The guarantees, checked against the disk, the world and the clients' memories once a simulation has come to rest. */

import assert from "node:assert/strict";
import { verifyReceiptWith } from "../../actors/receipt/verify.ts";
import { createHistory } from "../../daemon/services/turns/history.ts";
import { feedKeys } from "../../daemon/store/feed-keys.ts";
import { agentPrefix, keys } from "../../daemon/store/keys.ts";
import { callsOf, done } from "../support/effects.ts";
import type { Memories, Told } from "./clients.ts";
import { checkSignature, type SimulatedDaemon } from "./daemon.ts";
import type { Platter } from "./disk.ts";
import {
  eachSiteHasOneAddress,
  imagesAreAsRecorded,
  paymentsAreAsRecorded,
  rolesAreAsRecorded,
  storedIsAsRecorded,
} from "./effects.ts";
import { deletionsAreWhole, theRestIsKept } from "./erasure.ts";
import { WORKSPACE } from "./workspace.ts";
import type { World } from "./world.ts";

const { workspaceId, agents, free, feedId } = WORKSPACE;

export interface Aftermath {
  daemon: SimulatedDaemon;
  platter: Platter;
  /** All that was ever on the platter. */
  archive: Platter;
  world: World;
  memories: Memories;
}

export function readThreads(platter: Platter) {
  return agents.flatMap(({ id: agentId }) =>
    platter.json(keys.threads({ workspaceId, agentId })).map(({ id: threadId, subject }) => {
      const address = { workspaceId, agentId, threadId };
      return { address, subject, events: platter.json(keys.events(address)), turns: platter.json(keys.turns(address)) };
    }),
  );
}
export type Thread = ReturnType<typeof readThreads>[number];

const ofType = (events: any[], type: string) => events.filter((event) => event.type === type);
const dataOf = (events: any[], type: string) => ofType(events, type).map(({ data }) => data);
const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
const tokensOf = ({ inputTokens, outputTokens }: any) => inputTokens + outputTokens;

function turnsRunOneAtATimeInOrder({ events }: Thread): void {
  assert.equal(events.at(-1).seq, events.length, "The log has a gap");
  let [running, lastQueuedSeq] = [undefined, 0];
  for (const { type, turnId, data, seq } of events) {
    if (type === "turn.started") {
      assert.ok(running === undefined && data.queuedSeq > lastQueuedSeq, `The turn at ${seq} started out of turn`);
      [running, lastQueuedSeq] = [turnId, data.queuedSeq];
    } else if (/^turn\.(completed|failed|cancelled)/.test(type)) running = running === turnId ? undefined : running;
    else assert.ok(type === "turn.queued" || turnId === running, `Event ${seq} is outside its turn`);
  }
}

function eachCallAndWaitEndsOnce({ events }: Thread): void {
  const ids = (items: any[], field: string): string[] => items.map((item) => String(item[field])).sort();
  const calls = dataOf(events, "model.responded").flatMap(({ calls }) => calls);
  assert.deepEqual(ids(dataOf(events, "tool.returned"), "callId"), ids(calls, "callId"));
  assert.deepEqual(ids(dataOf(events, "wait.resolved"), "waitId"), ids(dataOf(events, "wait.opened"), "waitId"));
  for (const { at, data } of ofType(events, "wait.resolved")) {
    const { expiresAt } = dataOf(events, "wait.opened").find(({ waitId }) => waitId === data.waitId);
    if (data.outcome !== "cancelled")
      assert.equal(data.outcome === "expired", at >= expiresAt, "A deadline was ignored");
  }
}

async function receiptsVerify({ address, subject, events, turns }: Thread, { archive }: Aftermath): Promise<any[]> {
  const history = createHistory({
    durable: { get: async (key: string) => archive.get(key), range: async (range: any) => archive.range(range) },
  } as any);
  const proofs = new Map<string, any>();
  for (const { id: turnId } of turns) {
    const proof: any = verifyReceiptWith(await history.receipt({ ...address, turnId }), checkSignature);
    assert.ok(proof.valid, proof.problem);
    proofs.set(turnId, proof);
  }
  const admitted = ofType(events, "turn.started").map(({ turnId }) => proofs.get(turnId));
  admitted.forEach(({ claims }, index) => assert.equal(claims.previousSeal, admitted[index - 1]?.sealSha256));
  return admitted.flatMap((proof) => callsOf(proof, events)).map((call) => ({ ...call, ...address, subject }));
}

/** What was acknowledged is there once, and what was refused is not, unless a first try came before a deletion. */
function holdsAsTold(name: string, told: Told, found: unknown[]): void {
  const answer = "reply" in told ? "a reply" : told.refused;
  const allowed = { "a reply": [1], unavailable: [0, 1], not_found: [0, 1] }[answer] ?? [0];
  assert.ok(allowed.includes(found.length), `${name} got ${answer}, and is there ${found.length} times`);
}

function nothingAcknowledgedIsLost(threads: Thread[], { memories }: Aftermath): void {
  const events = threads.flatMap((thread) => thread.events);
  for (const [text, told] of memories.posts) {
    const found = events.filter(
      ({ type, data }) => (type === "turn.queued" ? data.input[0].text : data.result) === text,
    );
    holdsAsTold(text, told, found);
    if ("reply" in told) assert.equal(found[0].turnId, told.reply.id);
  }
  for (const [by, told] of memories.answers) {
    holdsAsTold(
      by,
      told,
      events.filter(({ data }) => data.by === by),
    );
  }
  const turns = threads.flatMap((thread) => thread.turns);
  for (const { id, status } of memories.endings) assert.equal(turns.find((turn) => turn.id === id).status, status);
}

function booksBalance({ id: agentId, budget }: any, threads: Thread[], { archive, world }: Aftermath): void {
  const own = threads.filter(({ address }) => address.agentId === agentId);
  const events = own.flatMap((thread) => thread.events);
  if (ofType(events, "turn.started").length === 0) return;
  const total = JSON.parse(archive.get(`${keys.tallies({ workspaceId, agentId })}total`)!);
  assert.equal(total.turns, ofType(events, "turn.started").length);
  assert.equal(tokensOf(total), sum(own.flatMap(({ turns }) => turns.map(({ usage }) => tokensOf(usage)))));
  assert.ok(total.turns <= (budget?.maxTurns ?? Infinity), "More turns ran than the budget allows");
  if (budget?.hard) {
    const billed = world.tokens.get(agentId) ?? 0;
    assert.ok(billed <= tokensOf(total), `${billed} tokens were billed, and ${tokensOf(total)} charged`);
    assert.ok(tokensOf(total) <= budget.maxTokens, "A hard budget was overspent");
  }
}

function eachMessageWakesOnce(
  threads: Thread[],
  calls: any[],
  erased: Set<string>,
  { platter, memories }: Aftermath,
): void {
  const messages = platter.json(feedKeys.messages({ workspaceId, feedId }));
  const published = done(calls, "feeds.publish").map(({ input, subject, agentId }) =>
    subject && (erased.has(subject) || erased.has(agentId)) ? null : input.data,
  );
  assert.deepEqual(
    messages.map(({ data }) => String(data)).sort(),
    [...memories.messages.keys(), ...published.map(String)].sort(),
  );
  // A message that went with its subject wakes nobody from then on.
  const isKept = (seq: number) => !messages[seq - 1].erased;
  // A wake that a suspension cancels in the queue has reached nobody, and is owed again.
  const wakes = threads
    .flatMap(({ turns }) => turns.filter(({ trigger }) => trigger === "feed"))
    .filter(({ status, span }) => status !== "cancelled" || span.first !== span.last)
    .sort((left, right) => (left.id < right.id ? -1 : 1));
  assert.deepEqual(
    wakes.map(({ metadata }) => metadata.seq).filter(isKept),
    messages
      .filter(({ agentId }) => agentId !== free.id)
      .map(({ seq }) => seq)
      .filter(isKept),
  );
}

function eachInstantFiresOnce(threads: Thread[], { memories }: Aftermath): void {
  const firings = threads
    .flatMap(({ events }) => dataOf(events, "turn.queued"))
    .filter(({ trigger }) => trigger === "schedule");
  const instants = firings.map(({ metadata }) => `${metadata.scheduleId} ${metadata.dueAt}`);
  assert.equal(new Set(instants).size, instants.length, "An instant fired twice");
  for (const [name, told] of memories.alarms) {
    holdsAsTold(
      name,
      told,
      firings.filter(({ input }) => input[0].text === name),
    );
  }
}

function nothingIsLeftOver({ platter, daemon }: Aftermath): void {
  const ofAgents = agents.flatMap(({ id }) => platter.range({ prefix: agentPrefix({ workspaceId, agentId: id }) }));
  assert.deepEqual(
    ofAgents.filter(([key]) => /^(open|t\/[^/]+\/outcome)\//.test(key)),
    [],
  );
  assert.deepEqual(
    platter.range({ prefix: keys.due }).filter(([key]) => key.includes("/wait/")),
    [],
  );
  assert.equal(daemon.services.backlog.size(), 0);
}

export async function checkRules(threads: Thread[], aftermath: Aftermath): Promise<void> {
  const erased = deletionsAreWhole(threads, aftermath);
  const calls: any[] = [];
  for (const thread of threads) {
    if (!erased.has(thread.address.threadId)) theRestIsKept(thread, aftermath);
    turnsRunOneAtATimeInOrder(thread);
    eachCallAndWaitEndsOnce(thread);
    calls.push(...(await receiptsVerify(thread, aftermath)));
  }
  paymentsAreAsRecorded(calls, aftermath);
  imagesAreAsRecorded(calls, aftermath);
  rolesAreAsRecorded(calls, aftermath);
  for (const {
    address: { agentId },
    subject,
  } of threads) {
    const own = calls.filter((call) => call.agentId === agentId && call.subject === subject);
    if (!erased.has(agentId) && !erased.has(subject))
      storedIsAsRecorded({ workspaceId, agentId, subject }, own, aftermath);
  }
  eachSiteHasOneAddress(aftermath);
  nothingAcknowledgedIsLost(threads, aftermath);
  for (const agent of agents) booksBalance(agent, threads, aftermath);
  eachMessageWakesOnce(threads, calls, erased, aftermath);
  eachInstantFiresOnce(threads, aftermath);
  nothingIsLeftOver(aftermath);
}
