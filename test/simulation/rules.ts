/** The guarantees, checked against the disk, the world and the clients' memories once a simulation has come to rest. */

import assert from "node:assert/strict";
import { verifyReceiptWith } from "../../actors/receipt/verify.ts";
import { latestPrefix } from "../../daemon/services/artifacts/artifacts.ts";
import { memoryPrefix } from "../../daemon/services/memory/memory.ts";
import { feedKeys } from "../../daemon/store/feed-keys.ts";
import { agentPrefix, keys } from "../../daemon/store/keys.ts";
import type { Memories, Told } from "./clients.ts";
import { checkSignature, type SimulatedDaemon } from "./daemon.ts";
import type { Platter } from "./disk.ts";
import { WORKSPACE } from "./workspace.ts";
import type { World } from "./world.ts";

const { workspaceId, agents, free, feedId } = WORKSPACE;

export interface Aftermath {
  daemon: SimulatedDaemon;
  platter: Platter;
  world: World;
  memories: Memories;
}

export function readThreads(platter: Platter) {
  return agents.flatMap(({ id: agentId }) =>
    platter.json(keys.threads({ workspaceId, agentId })).map(({ id: threadId }) => {
      const address = { workspaceId, agentId, threadId };
      return { address, events: platter.json(keys.events(address)), turns: platter.json(keys.turns(address)) };
    }),
  );
}
type Thread = ReturnType<typeof readThreads>[number];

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

async function receiptsVerify({ address, events, turns }: Thread, { daemon }: Aftermath): Promise<any[]> {
  const proofs = new Map<string, any>();
  for (const { id: turnId } of turns) {
    const proof: any = verifyReceiptWith(await daemon.services.history.receipt({ ...address, turnId }), checkSignature);
    assert.ok(proof.valid, proof.problem);
    proofs.set(turnId, proof);
  }
  const admitted = ofType(events, "turn.started").map(({ turnId }) => proofs.get(turnId));
  admitted.forEach(({ claims }, index) => assert.equal(claims.previousSeal, admitted[index - 1]?.sealSha256));
  return admitted.flatMap(({ calls }) => calls);
}

function paymentsAreAsRecorded(calls: any[], { world }: Aftermath): void {
  for (const { callId, tool, status } of calls) {
    const made = world.payments.get(callId)?.made ?? false;
    if (tool.endsWith("bank.pay") && status !== "unknown")
      assert.equal(made, status === "ok", `${callId} is ${status}`);
  }
  const refs = new Set<number>();
  for (const [id, { ref }] of world.payments) {
    assert.ok(!refs.has(ref) || calls.find(({ callId }) => callId === id).approvedBy, `${id} was repeated unasked`);
    refs.add(ref);
  }
}

/** What was acknowledged is there once, and what was refused is not there. */
function holdsAsTold(name: string, told: Told, found: unknown[]): void {
  const answer = "reply" in told ? "a reply" : told.refused;
  const allowed = { "a reply": [1], unavailable: [0, 1] }[answer] ?? [0];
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

function booksBalance({ id: agentId, budget }: any, threads: Thread[], { platter, world }: Aftermath): void {
  const own = threads.filter(({ address }) => address.agentId === agentId);
  const events = own.flatMap((thread) => thread.events);
  if (ofType(events, "turn.started").length === 0) return;
  const total = JSON.parse(platter.get(`${keys.tallies({ workspaceId, agentId })}total`)!);
  assert.equal(total.turns, ofType(events, "turn.started").length);
  assert.equal(tokensOf(total), sum(own.flatMap(({ turns }) => turns.map(({ usage }) => tokensOf(usage)))));
  assert.ok(total.turns <= (budget?.maxTurns ?? Infinity), "More turns ran than the budget allows");
  if (budget?.hard) {
    const billed = world.tokens.get(agentId) ?? 0;
    assert.ok(billed <= tokensOf(total), `${billed} tokens were billed, and ${tokensOf(total)} charged`);
    assert.ok(tokensOf(total) <= budget.maxTokens, "A hard budget was overspent");
  }

  const owner = { workspaceId, agentId };
  for (const [tool, prefix] of [
    ["memory.set", memoryPrefix(owner)],
    ["artifacts.write", latestPrefix(owner)],
  ]) {
    const done = dataOf(events, "tool.returned").filter(
      (result) => result.tool.endsWith(tool) && result.status === "ok",
    );
    const [{ version = 0 } = {}] = platter.json(`${prefix}tally`);
    assert.equal(version, done.length, `${tool} did not write once for each call that says so`);
  }
}

function eachMessageWakesOnce(threads: Thread[], calls: any[], { platter, memories }: Aftermath): void {
  const messages = platter.json(feedKeys.messages({ workspaceId, feedId }));
  const published = calls.filter(({ tool, status }) => tool.endsWith("feeds.publish") && status === "ok");
  assert.deepEqual(
    messages.map(({ data }) => String(data)).sort(),
    [...memories.messages.keys(), ...published.map(({ input }) => String(input.data))].sort(),
  );
  // A wake that a suspension cancels in the queue has reached nobody, and is owed again.
  const wakes = threads
    .flatMap(({ turns }) => turns.filter(({ trigger }) => trigger === "feed"))
    .filter(({ status, span }) => status !== "cancelled" || span.first !== span.last)
    .sort((left, right) => (left.id < right.id ? -1 : 1));
  assert.deepEqual(
    wakes.map(({ metadata }) => metadata.seq),
    messages.filter(({ agentId }) => agentId !== free.id).map(({ seq }) => seq),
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
  const calls = [];
  for (const thread of threads) {
    turnsRunOneAtATimeInOrder(thread);
    eachCallAndWaitEndsOnce(thread);
    calls.push(...(await receiptsVerify(thread, aftermath)));
  }
  paymentsAreAsRecorded(calls, aftermath);
  nothingAcknowledgedIsLost(threads, aftermath);
  for (const agent of agents) booksBalance(agent, threads, aftermath);
  eachMessageWakesOnce(threads, calls, aftermath);
  eachInstantFiresOnce(threads, aftermath);
  nothingIsLeftOver(aftermath);
}
