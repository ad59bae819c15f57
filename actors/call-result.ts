/** How a call gets its one result. */

import { canonicalJson, sha256 } from "../policy/canonical-json.ts";
import { MAX_JSON_DEPTH } from "../policy/json-limits.ts";
import { contextOf } from "../policy/snapshot.ts";
import { toolIdFor } from "../policy/tool-names.ts";
import { shownBytes } from "./context-window.ts";
import type { Draft, EventData } from "./events.ts";
import { hooksFor, rewrite } from "./hooks.ts";
import { nestsTooDeeply } from "./json-schema.ts";
import { toolboxOf } from "./toolbox.ts";
import { outputText } from "./transcript.ts";
import { type AdmittedTurn, record, type Turn } from "./turn.ts";
import type { CallState } from "./turn-state.ts";

export type Result = Omit<EventData["tool.returned"], "callId" | "tool">;

export const TOO_DEEP = `The output was withheld: it nests more than ${MAX_JSON_DEPTH} levels deep.`;

export function fingerprint({ tool, input }: { tool: string; input: unknown }): string {
  return sha256(canonicalJson([tool, input]), "base64url");
}

/** Records the result, after any events that lead to it. An `unknown` one puts a repeat of the call in doubt. */
export function giveResult(turn: Turn, { call, called, wait }: CallState, result: Result, before: Draft[] = []): void {
  const decided = before.find((draft) => draft.type === "tool.called")?.data ?? called;
  const known = decided ?? wait?.opened.data;
  const tool = known?.tool ?? toolIdFor(call.name.slice(0, 256));
  const doubt = result.status === "unknown" && decided ? fingerprint(decided) : undefined;
  record(turn, [...before, { type: "tool.returned", data: { callId: call.callId, tool, ...result } }], { doubt });
}

/** A call began and gave no definite answer. When its tool is not known, it counts as a write. */
export function cutShort(turn: Turn, tool: string, why: string): Result {
  const effect = (turn.snapshot && toolboxOf(turn.snapshot.config).find(tool)?.effect) ?? "write";
  if (effect !== "write") return { status: turn.state.stopping ? "cancelled" : "error", output: why };
  const advice = "It may have happened. Check before you try it again; a repeat waits for a person's approval.";
  return { status: "unknown", output: `${why.replace(/\.$/, "")}. ${advice}` };
}

/** Makes what a tool gave fit to show: passed through the hooks, then cut to size. */
export async function present(turn: AdmittedTurn, called: EventData["tool.called"], given: Result): Promise<Result> {
  const { snapshot, runtime, state } = turn;
  const hooks = hooksFor(toolboxOf(snapshot.config).hooks, "tool.after", "rewrite");
  let result = { ...given, output: given.output ?? null };
  if (hooks.length > 0) {
    const { tool, input } = called;
    const scope = { ...contextOf(snapshot), tool, input, output: result.output, status: result.status };
    const rewritten = await rewrite(hooks, "output", scope, runtime.ports.evaluate);
    // The hook's error may quote the very output that the hook was meant to hide.
    const output =
      "error" in rewritten ? `The output was withheld: rewrite hook ${rewritten.hook} failed.` : rewritten.value;
    if ("error" in rewritten || rewritten.changed) {
      result = { ...result, images: undefined, output: nestsTooDeeply(output) ? TOO_DEEP : (output ?? null) };
    }
  }
  if (state.request.call) return result;

  const text = outputText(result.output);
  const bytes = Buffer.byteLength(text);
  const maxBytes = shownBytes(turn);
  if (bytes <= maxBytes) return result;
  const artifact = await runtime.ports.action.spill(snapshot, called.callId, text);
  const start = new TextDecoder().decode(Buffer.from(text.slice(0, maxBytes)).subarray(0, maxBytes), { stream: true });
  const rest = artifact === undefined ? "The rest is lost" : `All of it is the artifact ${artifact}`;
  const notice = `\n[Cut short: the output has ${bytes} bytes. ${rest}.]`;
  return {
    ...result,
    output: start.slice(0, Math.max(0, start.length - notice.length)).toWellFormed() + notice,
    artifact,
  };
}
