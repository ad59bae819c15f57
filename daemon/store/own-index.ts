/** What each agent-bound key has made, listed apart, so that its pages and cursors owe nothing to other callers' work. */

import type { AgentAddress, Change, ThreadAddress } from "../../actors/ports.ts";
import { agentPrefix, keys, type Owner, subjectId } from "./keys.ts";
import type { Write } from "./store.ts";

const ownPrefix = (agent: AgentAddress, keyId: string) => `${agentPrefix(agent)}by/${keyId}/`;

/** Each gives the index to page over: the key's own or, without one, the agent's. */
export const visible = {
  turns: (agent: AgentAddress, keyId?: string) =>
    keyId === undefined ? keys.turnThreads(agent) : `${ownPrefix(agent, keyId)}turn/`,
  openWaits: (agent: AgentAddress, keyId?: string) =>
    keyId === undefined ? keys.openWaits(agent) : `${ownPrefix(agent, keyId)}open/`,
  subjectThreads: (owner: Owner, keyId?: string) =>
    keyId === undefined ? keys.subjectThreads(owner) : `${ownPrefix(owner, keyId)}about/${subjectId(owner)}/`,
};

export function ownIndexWrites(address: ThreadAddress, { keyId, events }: Change): Write[] {
  if (keyId === undefined) return [];
  return events.flatMap(({ type, turnId, data }): Write[] => {
    if (type === "wait.opened" || type === "wait.resolved")
      return [[visible.openWaits(address, keyId) + data.waitId, type === "wait.opened" ? address.threadId : null]];
    if (type !== "turn.queued") return [];
    const key = visible.turns(address, keyId) + turnId;
    return [
      [key, address.threadId],
      [keys.links(address) + key, ""],
    ];
  });
}
