/**
 * A workspace's calls by verdict and time: one entry for each `tool.called`, in the batch of that event. Its key follows
 * from the event alone, so erasing a thread needs no list of them.
 */

import type { Event, Verdict } from "../../actors/events.ts";
import type { ThreadAddress } from "../../actors/ports.ts";
import { seqKey, timeKey, workspacePrefix } from "./keys.ts";
import type { Entry, Write } from "./store.ts";

/** A small input is repeated in the entry, so that replaying a workspace's calls is one sequential read. */
const MAX_INLINE_CHARACTERS = 256;

export interface IndexedCall {
  /** Sorts by time, whatever the verdict. */
  position: string;
  verdict: Verdict;
  agentId: string;
  threadId: string;
  seq: number;
  tool: string;
  /** It asked for an approval, and did not get it. */
  refused: boolean;
  /** JSON, or empty when the input is large or is not the one that was proposed. */
  input: string;
}

export const callsPrefix = (workspaceId: string) => `${workspacePrefix(workspaceId)}call/`;

export function callKey({ workspaceId, agentId, threadId }: ThreadAddress, { at, seq, data }: Event<"tool.called">) {
  const position = `${timeKey(Date.parse(at))}/${agentId}/${threadId}/${seqKey(seq)}`;
  return `${callsPrefix(workspaceId)}${data.decision.verdict}/${position}`;
}

/** `alongside` holds the events of the same commit, among which is the result of a call that was never approved. */
export function callWrite(address: ThreadAddress, event: Event<"tool.called">, alongside: Event[]): Write {
  const { callId, tool, input, decision } = event.data;
  const refused =
    decision.verdict === "ask" &&
    alongside.some(
      ({ type, data }) =>
        type === "tool.returned" && data.callId === callId && (data.status === "denied" || data.status === "cancelled"),
    );
  const json = decision.rewritten || decision.invalid ? "" : JSON.stringify(input);
  // JSON holds no line break, whereas the name of a tool that does not exist may hold anything.
  return [callKey(address, event), `${refused ? "!" : " "}${json.length > MAX_INLINE_CHARACTERS ? "" : json}\n${tool}`];
}

export function indexedCall(verdict: Verdict, [position, value]: Entry): IndexedCall {
  const [, agentId = "", threadId = "", seq] = position.split("/");
  const toolAt = value.indexOf("\n") + 1;
  const [tool, input] = [value.slice(toolAt), value.slice(1, toolAt - 1)];
  return { position, verdict, agentId, threadId, seq: Number(seq), tool, refused: value.startsWith("!"), input };
}
