/**
 * A workspace's agents by status, and their tallies summed by day. The store keeps both by agent, so they are read
 * once, when somebody first asks, and from then on follow the writes.
 */

import { addTally, EMPTY_TALLY } from "../../actors/ledger.ts";
import type { Standing } from "../../actors/ports.ts";
import type { Tally } from "../../actors/records.ts";
import { agents } from "../control/kinds/agents.ts";
import { controlKeys } from "../control/records.ts";
import { createPacer } from "../services/analysis/pace.ts";
import { keys } from "../store/keys.ts";
import { pages, type Store } from "../store/store.ts";
import type { Projection } from "./projections.ts";

const DAYS_SHOWN = 30;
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

  return {
    async load() {
      const pacer = createPacer();
      const recent = { after: dateOf(DAYS_SHOWN), before: "total" };
      for await (const page of pages(store, { prefix: controlKeys.records(workspaceId, agents.plural) })) {
        for (const [agentId, record] of page) {
          setAgent(agentId, record);
          const address = { workspaceId, agentId };
          if (pacer.isDue()) await pacer.giveWay();
          if ((await store.durable.get(`${keys.tallies(address)}total`)) === undefined) continue;
          const tallies = await store.durable.range({ prefix: keys.tallies(address), ...recent });
          for (const [date, tally] of tallies) days.set(date, agentId, tally);
        }
      }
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
