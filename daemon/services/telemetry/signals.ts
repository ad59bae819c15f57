/**
 * Picks what metrics and traces need out of the journal's writes. An event is matched by its first few fields, so
 * its size costs nothing. Only a call's result is parsed, whose size is capped, and a turn's record when the turn ends.
 */

import type { Event, EventType } from "../../../actors/events.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import type { StoredTurn } from "../../../actors/records.ts";
import type { Store } from "../../store/store.ts";

const THREAD_KEY = /^([^/]+)\/a\/[^/]+\/t\/[^/]+\/(e|turn)\//;
const CALL_KEY = /^[^/]+\/call\/(\w+)\//;
const EVENT_HEAD = /^\{"seq":\d+,"turnId":"\w+","type":"([\w.]+)"/;
const ENDED_HEAD = /^\{"id":"\w+","agentId":"\w+","threadId":"\w+","status":"(?:completed|failed|cancelled)"/;

export type EndedTurn = StoredTurn & { endedAt: string };

export interface SignalListener {
  modelCall(outcome: "ok" | "error"): void;
  decision(verdict: string): void;
  toolResult(status: string): void;
  turnEnded(turn: EndedTurn, address: ThreadAddress): void;
}

export function watchSignals(store: Store, listener: SignalListener): void {
  function onEvent(event: string): void {
    const type = EVENT_HEAD.exec(event)?.[1] as EventType;
    if (type === "model.responded" || type === "thread.compacted") listener.modelCall("ok");
    else if (type === "model.failed") listener.modelCall("error");
    else if (type === "tool.returned") listener.toolResult((JSON.parse(event) as Event<typeof type>).data.status);
  }

  store.observe("w/", (key, value) => {
    if (value === null) return;
    const match = THREAD_KEY.exec(key);
    if (match === null) {
      const verdict = CALL_KEY.exec(key)?.[1];
      if (verdict !== undefined) listener.decision(verdict);
    } else if (match[2] === "e") onEvent(value);
    else if (ENDED_HEAD.test(value)) {
      const turn: EndedTurn = JSON.parse(value);
      listener.turnEnded(turn, { workspaceId: match[1] ?? "", agentId: turn.agentId, threadId: turn.threadId });
    }
  });
}
