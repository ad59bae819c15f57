/** The schedules and subscriptions that an agent's entry in a workspace file holds. */

import { type FieldProblem, invalid } from "../errors.ts";
import {
  type ArrangementKind,
  arrangementKeys,
  changeWrites,
  findArrangement,
  nextForm,
  readArrangement,
  type Setting,
} from "../services/arrangements/arrangement.ts";
import { subscriptions } from "../services/feeds/subscription.ts";
import { schedules } from "../services/schedules/schedule.ts";
import { pages } from "../store/store.ts";
import type { Agent } from "./kinds/agents.ts";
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
      transaction.write(await changeWrites(kind, { before: previous, after }, setting));
      return actionOf(previous, after);
    },

    /** Removes what this file once made and no longer holds, and gives their names. */
    async prune(kind: ArrangementKind, agent: Agent): Promise<string[]> {
      const setting = settingFor(agent.id);
      const removed: string[] = [];
      for await (const page of pages(store, { prefix: arrangementKeys.names(kind, setting.agent, false) })) {
        for (const [name, id] of page.filter(([name]) => !places.has(placeKey(kind, agent.id, name)))) {
          const before = await readArrangement(kind, store, setting.agent, id);
          if (before?.managedBy !== managedBy) continue;
          transaction.write(await changeWrites(kind, { before }, setting));
          removed.push(name);
        }
      }
      return removed;
    },
  };
}
