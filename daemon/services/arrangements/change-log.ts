/** Logs what callers do to arrangements. What an agent arranges for itself is in the events of its turns. */

import type { Caller } from "../../caller.ts";
import { auditWrites } from "../../control/audit.ts";
import { agents } from "../../control/kinds/agents.ts";
import type { Write } from "../../store/store.ts";
import { type Arrangement, type ArrangementKind, arrangementView, changeWrites, type Setting } from "./arrangement.ts";

/** The log outlasts the erasure of a subject, so it says of a subject's arrangement only that it changed. */
function logged(record: Arrangement, agentName: string) {
  const { id, name = id, agentId, version, updatedAt, subject } = record;
  return subject === undefined
    ? { ...arrangementView(record), name: `${agentName}/${name}` }
    : { id, name: `${agentName}/${id}`, agentId, version, updatedAt };
}

export async function loggedWrites<Body, Fields>(
  kind: ArrangementKind<Body, Fields>,
  change: Partial<Record<"before" | "after", Arrangement & Fields>>,
  setting: Setting,
  caller: Caller,
): Promise<Write[]> {
  const { before, after } = change;
  if (before === after) return [];
  const { name } = await setting.records.get(agents, setting.agent.agentId);
  return [
    ...(await changeWrites(kind, change, setting)),
    ...auditWrites(caller, kind.plural, before && logged(before, name), after && logged(after, name)),
  ];
}
