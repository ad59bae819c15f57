/**
 * A workspace's agents by status, and their tallies summed by day. The store keeps both by agent, so they are read
 * once, when somebody first asks, and from then on follow the writes.
 */

import { addTally, EMPTY_TALLY } from "../../actors/ledger.ts";
import type { Standing } from "../../actors/ports.ts";
import type { Tally } from "../../actors/records.ts";
import { agents } from "../control/kinds/agents.ts";
import { controlKeys } from "../control/records.ts";
import { keys } from "../store/keys.ts";
import { type Entry, pages, type Store } from "../store/store.ts";
import type { Projection } from "./projections.ts";

const DAYS_SHOWN = 30;
const AGENTS_AT_ONCE = 64;
const DAY_MS = 86_400_000;

const AGENT_KEY = new RegExp(`^record/${agents.plural}/(\\w+)$`);
const TALLY_KEY = /^a\/(\w+)\/tally\/([\d-]+)$/;

export const dateOf = (daysAgo: number) => new Date(Date.now() - daysAgo * DAY_MS).toISOString().slice(0, 10);

const negated = (tally: Tally) =>
  Object.fromEntries(Object.entries(tally).map(([field, amount]) => [field, -amount])) as Tally;

/** The stored tallies are running sums, so each agent's last one is kept, to be taken out when the next comes. */
function createDays() {
  const days = new Map<string, { sum: Tally; byAgent: Map<string, string> }>();
  return {
    set(date: string, agentId: string, text: string | null): void {
      const day = days.get(date) ?? { sum: EMPTY_TALLY, byAgent: new Map<string, string>() };
      if (!days.has(date)) for (const old of days.keys()) if (old <= dateOf(DAYS_SHOWN)) days.delete(old);
      days.set(date, day);
      const previous = day.byAgent.get(agentId);
      if (previous !== undefined) day.sum = addTally(day.sum, negated(JSON.parse(previous)));
      if (text === null) return void day.byAgent.delete(agentId);
      day.sum = addTally(day.sum, JSON.parse(text));
      day.byAgent.set(agentId, text);
    },
    list: () =>
      Array.from({ length: DAYS_SHOWN }, (_, index) => dateOf(DAYS_SHOWN - 1 - index)).map((date) => ({
        date,
        ...(days.get(date)?.sum ?? EMPTY_TALLY),
        agents: days.get(date)?.byAgent.size ?? 0,
      })),
  };
}

export function totalsOf(store: Store, workspaceId: string) {
  const days = createDays();
  const statuses = new Map<string, Standing>();
  const counts: Record<Standing, number> = { active: 0, suspended: 0, held: 0 };

  function setAgent(agentId: string, text: string | null): void {
    const previous = statuses.get(agentId);
    if (previous) counts[previous]--;
    if (text === null) return void statuses.delete(agentId);
    const { status }: { status: Standing } = JSON.parse(text);
    statuses.set(agentId, status);
    counts[status]++;
  }

  async function loadAgent([agentId, record]: Entry): Promise<void> {
    setAgent(agentId, record);
    const prefix = keys.tallies({ workspaceId, agentId });
    if ((await store.durable.get(`${prefix}total`)) === undefined) return;
    const tallies = await store.durable.range({ prefix, after: dateOf(DAYS_SHOWN), before: "total" });
    for (const [date, tally] of tallies) days.set(date, agentId, tally);
  }

  return {
    async load() {
      const prefix = controlKeys.records(workspaceId, agents.plural);
      for await (const page of pages(store, { prefix, limit: AGENTS_AT_ONCE })) await Promise.all(page.map(loadAgent));
    },
    concerns: (key) => TALLY_KEY.test(key) || AGENT_KEY.test(key),
    apply(key, value) {
      const [, agentId = "", date] = TALLY_KEY.exec(key) ?? AGENT_KEY.exec(key) ?? [];
      if (date === undefined) setAgent(agentId, value);
      else days.set(date, agentId, value);
    },
    read: () => ({ agents: { ...counts }, days: days.list() }),
  } satisfies Projection<unknown>;
}
