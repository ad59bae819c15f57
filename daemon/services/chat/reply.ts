/** A turn, in the shapes that OpenAI's clients read. */

import type { Event } from "../../../actors/events.ts";
import type { Turn, TurnError, Wait } from "../../../actors/records.ts";
import { describeWait } from "../turns/describe-wait.ts";

export interface Answer {
  content: string;
  finishReason: "stop" | "length";
}

export interface ChatFailure {
  status: number;
  error: { message: string; type: string; param: null; code: string };
}

const STATUSES: Partial<Record<TurnError["code"], number>> = { budget_exceeded: 402, blocked: 403 };
const SERVER_FAULTS: string[] = ["model_failed", "internal", "worker_crashed", "snapshot_invalid"];

/** Many clients send a request again after any 5xx, whatever its headers say, so a turn that used a tool gets none. */
function failure(turn: Turn, events: Event[], code: string, message: string): ChatFailure {
  const usedTools = events.some(({ type }) => type === "tool.called");
  const isServerFault = SERVER_FAULTS.includes(code);
  const status = (turn.error && STATUSES[turn.error.code]) ?? (isServerFault && !usedTools ? 502 : 400);
  const warning = usedTools ? ` Turn ${turn.id} had already called tools, so check it before you ask again.` : "";
  const type = isServerFault ? "server_error" : "invalid_request_error";
  return { status, error: { message: message + warning, type, param: null, code } };
}

function waitText(wait: Wait): string {
  if (wait.tool === "tool:builtin:wait.ask") return wait.message;
  if (wait.kind !== "approval") return describeWait(wait);
  // JSON holds no line break, so nothing in the input can close the fence.
  const input = `\`\`\`json\n${JSON.stringify(wait.input)}\n\`\`\``;
  return `${describeWait(wait)} It runs once approved, so there is no need to ask again.\n\n${input}`;
}

/** What to say of a turn that is no longer being waited for. `isJson` is for one that has an output schema. */
export function conclusionOf(turn: Turn, events: Event[], isJson: boolean): Answer | ChatFailure {
  if (turn.status === "completed") {
    const content = isJson ? JSON.stringify(turn.result) : (turn.output ?? "");
    return { content, finishReason: turn.truncated ? "length" : "stop" };
  }
  if (turn.status === "waiting") return { content: turn.waits.map(waitText).join("\n\n"), finishReason: "stop" };
  if (turn.blockedBy) {
    const content = `This message is queued. It will be read once ${turn.blockedBy.join(" and ")} has been answered.`;
    return { content, finishReason: "stop" };
  }
  if (turn.error) return failure(turn, events, turn.error.code, turn.error.message);
  if (turn.status === "cancelled") return failure(turn, events, "cancelled", "The turn was cancelled.");
  return failure(turn, events, "unavailable", `The daemon is stopping. Turn ${turn.id} will go on once it is back.`);
}

export function usageOf({ usage: { inputTokens, outputTokens, cachedInputTokens } }: Turn) {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    prompt_tokens_details: { cached_tokens: cachedInputTokens },
  };
}

export const unixSeconds = (instant: string) => Math.floor(Date.parse(instant) / 1000);

/** What a completion and each of its chunks begin with. */
export function envelopeOf(turn: Turn, model: string, object: "chat.completion" | "chat.completion.chunk") {
  return { id: `chatcmpl-${turn.id}`, object, created: unixSeconds(turn.createdAt), model };
}

/** For programs, which should not have to read an approval out of the text. */
export const standingOf = ({ id, threadId, status, waits }: Turn) => ({ threadId, turnId: id, status, waits });

export function completionOf(turn: Turn, model: string, { content, finishReason }: Answer) {
  const message = { role: "assistant", content, refusal: null };
  return {
    ...envelopeOf(turn, model, "chat.completion"),
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishReason }],
    usage: usageOf(turn),
    writ: standingOf(turn),
  };
}
