/** What can be asked of a thread from outside. Each commits at once, and leaves the rest to the agent's actor. */

import type { Budget } from "../policy/budget.ts";
import type { Agent } from "./agent.ts";
import type { Answer, Author, TurnRequest } from "./events.ts";
import { exhaustion } from "./ledger.ts";
import type { Rider, ThreadAddress } from "./ports.ts";
import type { StoredThread } from "./records.ts";
import type { Extras, Thread } from "./thread.ts";
import { textOf } from "./transcript.ts";
import { DAEMON } from "./turn.ts";
import { openWaits } from "./turn-state.ts";

const ASK_TOOL = "tool:builtin:wait.ask";

export interface Post {
  address: ThreadAddress;
  /** Makes the thread, in the same commit as its first turn. */
  newThread?: StoredThread;
  turnId: string;
  request: TurnRequest;
  author: Author;
  /** The agent's budget as it stands, for a quick refusal. Admission checks it again. */
  budget?: Budget;
  rider?: Rider;
}

export interface Refusal {
  refused: "not_found" | "budget_exceeded" | "queue_full" | "agent_suspended" | "wait_closed";
  message: string;
}

export function post(agent: Agent, thread: Thread, command: Post): { turnId: string } | Refusal {
  const { turnId, request, rider } = command;
  const { ports, limits } = agent.runtime;
  const { active } = thread;
  const question = active && !active.stopping && openWaits(active, thread.record).find(({ tool }) => tool === ASK_TOOL);
  if (question && question.kind === "result" && (request.trigger === "api" || request.trigger === "chat")) {
    const images = request.input.filter((part) => part.type === "image");
    const answer = {
      outcome: "answered",
      result: textOf(request.input),
      ...(images.length > 0 && { images }),
    } as const;
    const refusal = resolve(agent, thread, question.id, answer, command.author, { rider, answeredBy: turnId });
    if (refusal === undefined) return { turnId: active.id };
  }
  const spent = exhaustion(thread.books.ledger, command.budget, ports.clock.now());
  if (spent !== undefined) return { refused: "budget_exceeded", message: spent };
  if (thread.queue.length >= limits.queuedTurnsPerThread) {
    const message = `The thread already has ${thread.queue.length} turns queued (limits.queuedTurnsPerThread). Try later.`;
    return { refused: "queue_full", message };
  }
  thread.enqueue(turnId, request, rider);
  return { turnId };
}

/** The first answer wins. One that comes after the deadline loses to it, even if the timer has not yet fired. */
export function resolve(
  agent: Agent,
  thread: Thread,
  waitId: string,
  answer: Answer,
  author: Author,
  extras?: Extras,
): Refusal | undefined {
  const { active } = thread;
  const wait = active && !active.stopping && openWaits(active, thread.record).find(({ id }) => id === waitId);
  if (!wait) return { refused: "wait_closed", message: `Wait ${waitId} has already closed.` };
  const subject = { waitId, callId: wait.callId };
  const late = wait.expiresAt !== null && Date.parse(wait.expiresAt) <= agent.runtime.ports.clock.now();
  if (late && answer.outcome !== "expired") {
    thread.append(active, [{ type: "wait.resolved", data: { ...subject, outcome: "expired", ...DAEMON } }]);
    return { refused: "wait_closed", message: `Wait ${waitId} expired at ${wait.expiresAt}.` };
  }
  thread.append(active, [{ type: "wait.resolved", data: { ...subject, ...answer, ...author } }], extras);
  return undefined;
}
