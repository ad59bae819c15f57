/** Stops each agent of a restored store that has unfinished work, since that work may have run after the backup. */

import type { AgentAddress } from "../../../actors/ports.ts";
import { operatorOf } from "../../caller.ts";
import { AGENT_LISTS } from "../../control/agent-lists.ts";
import { createControl } from "../../control/control.ts";
import type { Facilities } from "../../control/kind.ts";
import { agents } from "../../control/kinds/agents.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import type { Transaction } from "../../control/transaction.ts";
import { keys } from "../../store/keys.ts";
import { pages, type Reader, type Store } from "../../store/store.ts";
import { arrangementKeys } from "../arrangements/arrangement.ts";
import { restoredKey } from "./deferral.ts";

export interface HeldAgent {
  workspace: string;
  agent: string;
  status: "held" | "suspended";
  unfinished: string[];
}

async function agentsOwingWebhooks(store: Reader): Promise<Set<string>> {
  const owing = new Set<string>();
  for await (const page of pages(store, { prefix: keys.due })) {
    for (const [key, value] of page) if (key.split("/")[1] === "notice") owing.add(JSON.parse(value).address.agentId);
  }
  return owing;
}

async function unfinishedOf(store: Reader, agent: AgentAddress): Promise<string[]> {
  const signs: [what: string, prefix: string][] = [
    ["turns", `${keys.work}${agent.workspaceId}/${agent.agentId}/`],
    ["waits", keys.openWaits(agent)],
    ...AGENT_LISTS.map((kind): [string, string] => [kind.plural, arrangementKeys.records(kind, agent)]),
  ];
  const found = await Promise.all(signs.map(([, prefix]) => store.range({ prefix, limit: 1, keysOnly: true })));
  return signs.filter((_, position) => found[position]?.length).map(([what]) => what);
}

async function holdIn(transaction: Transaction, workspace: string, owingWebhooks: Set<string>) {
  const held: HeldAgent[] = [];
  for (const agent of await transaction.records.all(agents)) {
    const address = { workspaceId: transaction.caller.workspaceId, agentId: agent.id };
    const unfinished = await unfinishedOf(transaction.store, address);
    if (owingWebhooks.has(agent.id)) unfinished.push("webhooks");
    if (unfinished.length === 0) continue;
    // A suspension is the stricter of the two: it refuses new turns, and cancels those that are left.
    const status = agent.status === "suspended" ? agent.status : "held";
    await transaction.put(agents, agent, { ...agent, status });
    transaction.write([[restoredKey(address), ""]]);
    held.push({ workspace, agent: agent.name, status, unfinished });
  }
  return held;
}

export async function holdUnfinished(store: Store): Promise<HeldAgent[]> {
  // Only building a record from a body uses the facilities of a running daemon.
  const control = createControl(store, {} as Facilities);
  const owingWebhooks = await agentsOwingWebhooks(store);
  const held: HeldAgent[][] = [];
  for (const { id, name } of await control.records(ROOT).all(workspaces)) {
    held.push(await control.transact(operatorOf(id), (transaction) => holdIn(transaction, name, owingWebhooks)));
  }
  return held.flat();
}
