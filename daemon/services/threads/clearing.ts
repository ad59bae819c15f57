/** Removes the keys of something that can no longer be reached. Each step may be run more than once. */

import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import { DAEMON } from "../../../actors/turn.ts";
import type { Control } from "../../control/control.ts";
import { agents } from "../../control/kinds/agents.ts";
import { apiKeys } from "../../control/kinds/api-keys.ts";
import { callsPrefix } from "../../store/call-index.ts";
import { agentPrefix, keys, threadPrefix, workspacePrefix } from "../../store/keys.ts";
import { clear, commit, pages, type Store, type Write } from "../../store/store.ts";
import { turnsPrefix } from "../../store/turn-index.ts";
import type { Eraser } from "./erasure.ts";
import type { Standings } from "./standing.ts";

export interface ClearingNeeds {
  store: Store;
  control: Control;
  standing: Standings;
  erasers: Eraser[];
}

export const DELETED = { ...DAEMON, reason: "It was deleted" };

/** The part of a key after the agent's prefix, when it is one of `keys.links`. */
const LINK = /^t\/[^/]+\/link\/(.+)$/s;

const deletions = (keys: string[]) => keys.map((key): Write => [key, null]);

export async function clearThread({ store, erasers }: ClearingNeeds, address: ThreadAddress): Promise<void> {
  for (const eraser of erasers) await eraser.thread?.(address);
  // The agent's own erasure may overtake this one, and finds what is left through `turnThreads`. So that goes late.
  const pointers = [
    [keys.turns(address), turnsPrefix(address.workspaceId)],
    [keys.turns(address), keys.turnThreads(address)],
    [keys.waits(address), keys.waitThreads(address)],
    [keys.links(address), ""],
  ] as const;
  for (const [prefix, outside] of pointers) {
    for await (const page of pages(store, { prefix, keysOnly: true }))
      store.stage(deletions(page.map(([id]) => outside + id)));
  }
  await clear(store, threadPrefix(address));
}

export async function clearAgent({ store, standing, erasers }: ClearingNeeds, address: AgentAddress): Promise<void> {
  await standing.cancelAll(address, DELETED);
  for (const eraser of erasers) await eraser.agent?.(address);
  for await (const page of pages(store, { prefix: keys.turnThreads(address), keysOnly: true })) {
    await commit(store, deletions(page.map(([turnId]) => turnsPrefix(address.workspaceId) + turnId)));
  }
  const prefix = agentPrefix(address);
  for await (const page of pages(store, { prefix, keysOnly: true })) {
    const linked = page.flatMap(([key]) => LINK.exec(key)?.[1] ?? []);
    await commit(store, deletions([...linked, ...page.map(([key]) => prefix + key)]));
  }
}

/** A deleted value stays in LevelDB's files until they are rewritten. The index of calls repeats some of an agent's. */
export async function scrubAgent(store: Store, agent: AgentAddress): Promise<void> {
  await store.scrub(agentPrefix(agent));
  await store.scrub(callsPrefix(agent.workspaceId));
}

export async function clearWorkspace(needs: ClearingNeeds, workspaceId: string): Promise<void> {
  const { store, control, erasers } = needs;
  const records = control.records(workspaceId);
  await commit(store, deletions((await records.all(apiKeys)).map(({ hidden }) => hidden.index)));
  for (const { id } of await records.all(agents)) await clearAgent(needs, { workspaceId, agentId: id });
  for (const eraser of erasers) await eraser.workspace?.(workspaceId);
  await clear(store, workspacePrefix(workspaceId));
  await store.scrub(workspacePrefix(workspaceId));
}
