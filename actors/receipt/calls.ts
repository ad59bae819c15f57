/** Decides a turn's calls again under its snapshot, so that even a sealed record of a forbidden call is refused. */

import { compileAccess } from "../../policy/access.ts";
import { canonicalJson } from "../../policy/canonical-json.ts";
import { contextOf, type Snapshot } from "../../policy/snapshot.ts";
import type { Event, EventData, Verdict } from "../events.ts";
import { CALLER, FINDER } from "../finder.ts";
import { compileHooks, hooksFor } from "../hooks.ts";
import type { CallStatus } from "../model-port.ts";
import { describeEvent, type Finding } from "./finding.ts";

export interface CheckedCall {
  callId: string;
  tool: string;
  input: Record<string, unknown>;
  verdict: Verdict;
  status: CallStatus;
  approvedBy?: string;
}

type Called = EventData["tool.called"];

/** What the events say of one call. */
interface Trail {
  asked?: EventData["wait.opened"];
  approvedBy?: string;
  called?: Called;
  calledIndex?: number;
  status?: CallStatus;
}

/** A guard with a `when` is left out: its JSONata may read the clock, so its recorded outcome stands. */
function createJudge(snapshot: Snapshot): (called: Called) => string | undefined {
  const { config } = snapshot;
  const context = contextOf(snapshot);
  const access = compileAccess(config.roles);
  const findable = new Set(config.tools.map(({ id }) => id));
  const hooks = compileHooks(config.hooks).filter(({ when }) => when === undefined);
  return ({ tool, input, decision }) => {
    if (tool === FINDER.id || tool === CALLER.id) return undefined;
    const { allowed, reason } = findable.has(tool)
      ? access.explain(tool, input, context)
      : { allowed: false, reason: "the snapshot has no such tool" };
    if (allowed && !decision.allowed) return "is recorded as refused by the roles, which allow it";
    if (!allowed && (decision.allowed || decision.verdict !== "deny")) {
      return `is recorded as allowed, and the roles refuse it: ${reason.replace(/\.$/, "")}`;
    }
    const skipped = { allow: ["block", "ask"], ask: ["block"], block: [], deny: [] } as const;
    const guard = skipped[decision.verdict]
      .flatMap((action) => hooksFor(hooks, "tool.before", action))
      .find((hook) => hook.concerns({ ...context, tool, input }));
    return guard && `passed hook ${guard.index}, which must ${guard.do === "ask" ? "ask about" : "block"} it`;
  };
}

function mayRun({ called, asked, approvedBy }: Trail): boolean {
  if (called?.decision.verdict !== "ask") return called?.decision.verdict === "allow";
  const subject = (call?: Pick<Called, "tool" | "input">) => canonicalJson([call?.tool, call?.input]);
  return approvedBy !== undefined && subject(asked) === subject(called);
}

function follow(trail: Trail, event: Event, judge: ReturnType<typeof createJudge>): string | undefined {
  switch (event.type) {
    case "wait.opened":
      if (event.data.kind === "approval") [trail.asked, trail.approvedBy] = [event.data, undefined];
      return undefined;
    case "wait.resolved": {
      const { waitId, outcome, by } = event.data;
      if (waitId === trail.asked?.waitId && outcome === "approved" && !trail.called) trail.approvedBy = by;
      return undefined;
    }
    case "tool.called":
      if (trail.called || trail.status) return "records a call for the second time";
      trail.called = event.data;
      return judge(event.data);
    case "tool.returned": {
      if (trail.status) return "gives a call a second result";
      const { status } = event.data;
      trail.status = status;
      const refused = status === "denied" || status === "cancelled" || trail.called?.decision.invalid;
      const ran = status === "ok" || status === "unknown" || !refused;
      return ran && !mayRun(trail) ? `has the status ${status}, and nothing allowed its call to run` : undefined;
    }
    default:
      return undefined;
  }
}

export function checkCalls(snapshot: Snapshot, events: Event[]): { calls: CheckedCall[] } | Finding {
  const judge = createJudge(snapshot);
  const trails = new Map<string, Trail>();
  const finding = (index: number, problem: string): Finding => ({
    fault: "decision",
    problem: `The daemon sealed what its snapshot does not bear out: ${describeEvent(events, index)} ${problem}.`,
    position: index + 1,
  });
  for (const [index, event] of events.entries()) {
    if (!("callId" in event.data)) continue;
    const trail = trails.get(event.data.callId) ?? {};
    trails.set(event.data.callId, trail);
    if (event.type === "tool.called") trail.calledIndex = index;
    const problem = follow(trail, event, judge);
    if (problem !== undefined) return finding(index, problem);
  }
  const calls: CheckedCall[] = [];
  for (const { called, calledIndex = 0, status, approvedBy } of trails.values()) {
    if (called === undefined) continue;
    if (status === undefined) return finding(calledIndex, "has no result");
    const { callId, tool, input, decision } = called;
    calls.push({ callId, tool, input, verdict: decision.verdict, status, ...(approvedBy && { approvedBy }) });
  }
  return { calls };
}
