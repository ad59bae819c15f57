/** The schedules and subscriptions that an agent's entry in a workspace file holds. */

import { type FieldProblem, invalid } from "../errors.ts";
import {
  type ArrangementKind,
  findArrangement,
  namedArrangements,
  nextForm,
  type Setting,
} from "../services/arrangements/arrangement.ts";
import { loggedWrites } from "../services/arrangements/change-log.ts";
import { subscriptions } from "../services/feeds/subscription.ts";
import { schedules } from "../services/schedules/schedule.ts";
import { agents } from "./kinds/agents.ts";
import type { Transaction } from "./transaction.ts";

export const AGENT_LISTS = [schedules, subscriptions] as ArrangementKind[];

export const actionOf = (before: object | undefined, after: object) =>
  after === before ? "unchanged" : before ? "update" : "create";

export function createAgentLists(transaction: Transaction, managedBy: string | undefined) {
  const { store, records, caller } = transaction;
  const nowMs = Date.now();
  /** Where the file holds each, by kind, agent and name. */
  const places = new Map<string, string>();
  const placeKey = ({ plural }: ArrangementKind, agentId: string, name: string) => `${plural}/${agentId}/${name}`;
  const settingFor = (agentId: string): Setting => ({
    store,
    records,
    nowMs,
    agent: { workspaceId: caller.workspaceId, agentId },
  });

  return {
    async put(
      kind: ArrangementKind,
      agentId: string,
      entry: { at: string; body: { name: string }; warn(problem: FieldProblem): void },
    ) {
      const { at, body, warn } = entry;
      const setting = { ...settingFor(agentId), warn };
      const place = placeKey(kind, agentId, body.name.normalize());
      if (places.has(place)) throw invalid("name", `repeats ${places.get(place)}; keep one`);
      places.set(place, at);
      const previous = await findArrangement(kind, store, setting.agent, body.name);
      const origin = previous ?? { createdBy: caller.name, managedBy };
      const after = await nextForm(kind, { body, previous, origin }, setting);
      transaction.write(await loggedWrites(kind, { before: previous, after }, setting, caller));
      return actionOf(previous, after);
    },

    /** Removes what this file once made and no longer holds, and gives their names. */
    async prune(kind: ArrangementKind): Promise<string[]> {
      const removed: string[] = [];
      for await (const before of namedArrangements(kind, store, caller.workspaceId)) {
        const { agentId, name = "" } = before;
        if (before.managedBy !== managedBy || places.has(placeKey(kind, agentId, name))) continue;
        // A deleted agent's are still being erased.
        const agent = await records.find(agents, agentId);
        if (agent === undefined) continue;
        transaction.write(await loggedWrites(kind, { before }, settingFor(agentId), caller));
        removed.push(`${agent.name}/${name}`);
      }
      return removed;
    },
  };
}
