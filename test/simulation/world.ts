/** What lies outside the daemon: a fickle but strict model, and a bank and a painter that note every call. */

import assert from "node:assert/strict";
import type { Message, ModelCall, ModelOutcome, ModelPort, ModelRequest } from "../../actors/model-port.ts";
import { textOf } from "../../actors/transcript.ts";
import { keys } from "../../daemon/store/keys.ts";
import { OutboundError } from "../../plugins/toolset.ts";
import { checkConversation, message } from "../support/mock-model/conversation.ts";
import { uniquePng } from "../support/png.ts";
import type { Platter } from "./disk.ts";
import type { Random, Timeline } from "./timeline.ts";

const input = { type: "object", properties: { ref: { type: "integer" } }, required: ["ref"] };
export const BANK_TOOLS = Object.entries({ pay: "write", refresh: "idempotent", balance: "read" }).map(
  ([name, effect]) => ({ name, description: "", input, effect }),
);

/** The only expression in the workspace. */
export const TOO_MUCH = "input.amount > 1000";

/** A tool that the agent which writes roles lacks. */
export const NOT_HELD = "tool:builtin:web.fetch";

const IMAGE = uniquePng().toString("base64");

function checkTranscript({ system, messages }: ModelRequest): void {
  const wire = (each: Message) => {
    if (each.role !== "assistant") return message(each.role, { text: textOf(each.content), id: (each as any).callId });
    const calls = each.calls.map(({ callId, name, input }) => ({ id: callId, name, input }));
    return message("assistant", { text: each.text, calls });
  };
  checkConversation({ model: "fake", system, messages: messages.map(wire), tools: [], maxOutputTokens: undefined });
}

interface Needs {
  timeline: Timeline;
  random: Random;
  platter: Platter;
  workspaceId: string;
}

export function createWorld({ timeline, random, platter, workspaceId }: Needs) {
  let count = 0;
  /** Says whether the time passed without an abort. */
  const lasts = (usualMs: number, signal: AbortSignal) =>
    new Promise<boolean>((resolve) => {
      timeline.after(signal.aborted ? 0 : random.latency(usualMs), () => resolve(!signal.aborted));
      signal.addEventListener("abort", () => resolve(false));
    });

  function tellerCall(): Omit<ModelCall, "callId"> {
    const ref = ++count;
    const pay = (amount: number) => ({ name: "bank__pay", input: { ref, amount } });
    return random.pick([
      ...[10, 10, 10, 500, 500, 5000, -1].map(pay),
      { name: "bank__pay", input: {}, problem: "The arguments are not JSON" },
      { name: "bank__rob", input: { ref } },
      { name: "bank__refresh", input: { ref } },
      { name: "bank__balance", input: { ref } },
      { name: "app__confirm", input: { ref } },
      { name: "artifacts__write", input: { path: "tally", content: "x" } },
      { name: "memory__set", input: { key: "tally", value: ref } },
      { name: "feeds__publish", input: { feed: "news", data: ref } },
      { name: "wait__feed", input: { feed: "news", timeoutSeconds: 2 } },
      { name: "wait__sleep", input: { seconds: random.pick([0, 0.05, 2]) } },
      { name: "wait__ask", input: { question: "Sure?", timeoutSeconds: random.pick([0.1, 5]) } },
    ]);
  }

  const named = { site: [] as string[], role: [] as string[] };

  /** No two calls make the same name or ask for the same change, so that an effect can be traced to its call. */
  function makerCall(agentId: string): Omit<ModelCall, "callId"> {
    const ref = ++count;
    const fresh = (kind: keyof typeof named) => named[kind][named[kind].push(`${kind}-${ref}`) - 1];
    const old = (kind: keyof typeof named) => random.pick(named[kind]) ?? "none";
    const grant = { tool: "tool:builtin:memory.set", where: [{ path: "input.value", op: "eq", value: ref }] };
    const allow = [random.chance(0.2) ? NOT_HELD : grant];
    return random.pick([
      () => ({ name: "images__generate", input: { prompt: `${agentId} ${ref}` } }),
      () => ({ name: "sites__publish", input: { name: fresh("site"), prefix: "site" } }),
      () => ({ name: "sites__unpublish", input: { name: old("site") } }),
      () => ({ name: "roles__create", input: { name: fresh("role"), allow } }),
      () => ({ name: "roles__update", input: { roleId: old("role"), allow } }),
      () => ({ name: "roles__delete", input: { roleId: old("role") } }),
    ])();
  }

  /** Like a real model, it tends to try again a call whose result was unknown. */
  function nextCalls({ messages, tools }: ModelRequest, agentId: string): ModelCall[] {
    const newCall = tools.some(({ name }) => name === "images__generate") ? () => makerCall(agentId) : tellerCall;
    const last = messages.at(-1)!;
    const doubted =
      last.role === "tool" && last.status === "unknown"
        ? messages.flatMap((each) => (each as any).calls ?? []).find(({ callId }) => callId === last.callId)
        : undefined;
    const wanted = tools.length > 0 && random.chance(last.role === "user" ? 0.85 : 0.3) ? 1 + random.below(3) : 0;
    const calls = doubted && random.chance(0.7) ? [doubted] : Array.from({ length: wanted }, newCall);
    return calls.map((call) => ({ ...call, callId: `call_${++count}` }));
  }

  function enter({ agentId, threadId }: { agentId: string; threadId?: string }, what: string): void {
    assert.ok(!world.suspended.has(agentId), `${what} began after the agent's suspension was acknowledged`);
    assert.ok(!world.deleted.has(agentId) && !world.deleted.has(threadId), `${what} began after a deletion`);
  }

  function bill(agentId: string, tokens: number): void {
    world.tokens.set(agentId, (world.tokens.get(agentId) ?? 0) + tokens);
  }

  async function respond(
    ...[{ claims }, request, { signal }]: Parameters<ModelPort["respond"]>
  ): Promise<ModelOutcome> {
    enter(claims, "A request to the model");
    checkTranscript(request);
    const inputTokens = Math.ceil(JSON.stringify([request.messages, request.tools]).length / random.pick([2, 4, 8]));
    const usage = { inputTokens, outputTokens: 1 + random.below(request.maxOutputTokens ?? 100) };
    bill(claims.agentId, inputTokens + usage.outputTokens);
    if (!(await lasts(20, signal))) return { failure: { kind: "transient", message: "Aborted", usage } };
    if (random.chance(0.1)) {
      const kind = random.pick(["transient", "transient", "transient", "overflow", "rejected"] as const);
      // Without `retryAfterMs` the pause would depend on hashes of random ids, and a seed would not repeat.
      return { failure: { kind, message: "It failed", usage, retryAfterMs: random.below(100) } };
    }
    return {
      reply: { text: "Some words. ".repeat(random.pick([1, 1, 60])), calls: nextCalls(request, claims.agentId), usage },
    };
  }

  async function call(name: string, input: any, { agent, thread, idempotencyKey: callId, signal }: any) {
    enter({ agentId: agent.id, threadId: thread.id }, `Call ${callId}`);
    const record = platter
      .json(keys.events({ workspaceId, agentId: agent.id, threadId: thread.id }))
      .find(({ type, data }) => type === "tool.called" && data.callId === callId);
    assert.deepEqual(record?.data.input, input, `Call ${callId} ran, and is not on disk`);
    const refuses = random.chance(0.1);
    if (name === "pay") {
      assert.ok(!world.payments.has(callId), `The write ${callId} ran twice`);
      world.payments.set(callId, { ref: input.ref, made: !refuses });
    }
    if (!(await lasts(20, signal)) || random.chance(0.1)) return { status: "interrupted", message: "The line dropped" };
    return refuses ? { status: "error", message: "Declined" } : { status: "ok", output: { ref: input.ref } };
  }

  /** Stands for egress, on its way to an image model. */
  async function paint({ body, signal }: any) {
    if (signal.aborted) throw new OutboundError("Cancelled", false);
    const { prompt } = JSON.parse(body);
    const [agentId] = prompt.split(" ");
    enter({ agentId }, "A request for an image");
    const usage = { input_tokens: 10, output_tokens: 1 + random.below(100) };
    world.images.set(prompt, (world.images.get(prompt) ?? 0) + 1);
    bill(agentId, usage.input_tokens + usage.output_tokens);
    if (!(await lasts(20, signal)) || random.chance(0.1)) throw new OutboundError("The line dropped", true);
    return { status: 200, headers: {}, body: [JSON.stringify({ data: [{ b64_json: IMAGE }], usage })] };
  }

  const world = {
    /** By prompt: how many were made. */
    images: new Map<string, number>(),
    /** By call id, in the order in which they reached the bank. */
    payments: new Map<string, { ref: number; made: boolean }>(),
    /** What the provider has billed each agent. */
    tokens: new Map<string, number>(),
    /** Agents whose suspension has been acknowledged, and whom nobody has asked to resume. */
    suspended: new Set<string>(),
    /** Agents and threads whose deletion has been acknowledged. */
    deleted: new Set<string | undefined>(),
    paint,
    model: { respond } satisfies ModelPort,
    bank: { call },
    async evaluate(expression: string, { input }: any) {
      assert.equal(expression, TOO_MUCH);
      await timeline.sleep(random.latency(2));
      return { value: input.amount > 1000 };
    },
  };
  return world;
}
export type World = ReturnType<typeof createWorld>;
