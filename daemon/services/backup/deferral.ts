/** Keeps back the webhooks of an agent that a restore has stopped, until the operator resumes it. */

import type { AgentAddress } from "../../../actors/ports.ts";
import type { Control } from "../../control/control.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import type { DueHandler } from "../../store/due.ts";
import { agentPrefix } from "../../store/keys.ts";
import { commit, type Store } from "../../store/store.ts";

/** It outlasts a suspension, which the status `held` does not. */
export const restoredKey = (agent: AgentAddress) => `${agentPrefix(agent)}restored`;

/** A deferred entry stays in the due index, where a restart finds it again. */
export function deferredAfterRestore<Value extends { address: AgentAddress }>(
  { store, control }: { store: Store; control: Control },
  handler: DueHandler<Value>,
): DueHandler<Value> {
  const deferred = new Map<string, Set<string>>();

  async function release(agent: AgentAddress): Promise<void> {
    const entries = deferred.get(agent.agentId) ?? [];
    deferred.delete(agent.agentId);
    for (const key of entries) {
      const value = await store.get(key);
      // Writing an entry again is what makes the index come back to it.
      if (value !== undefined) store.stage([[key, value]]);
    }
  }

  control.onChange(async ({ workspaceId, kind, before, after }) => {
    if (kind.plural !== agents.plural || !before || (after && (after as Agent).status !== "active")) return;
    const agent = { workspaceId, agentId: before.id };
    if ((await store.get(restoredKey(agent))) !== undefined) await commit(store, [[restoredKey(agent), null]]);
    await control.consistently(workspaceId, () => release(agent));
  });

  const defer = ({ workspaceId, agentId }: AgentAddress, key: string) =>
    control.consistently(workspaceId, async (records) => {
      const isStopped = (await records.find(agents, agentId))?.status !== "active";
      if (isStopped) deferred.set(agentId, (deferred.get(agentId) ?? new Set()).add(key));
      return isStopped;
    });

  return async (entry) => {
    const { address } = entry.value;
    const isRestored = (await store.get(restoredKey(address))) !== undefined;
    if (!isRestored || !(await defer(address, entry.key))) await handler(entry);
  };
}
