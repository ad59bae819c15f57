/** One agent: who it is, what it has spent, and a tab for each thing that it holds. */

import type { ComponentType } from "preact";
import { count, counted } from "../../../../amounts.ts";
import type { ViewOf } from "../../../../control/kind.ts";
import type { agents } from "../../../../control/kinds/agents.ts";
import { usd } from "../../format.ts";
import { href } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Opener, PageHead, Tabs } from "../../ui/layout.tsx";
import { describeError, Loaded, Notice, Problem } from "../../ui/notices.tsx";
import { Plain } from "../../ui/text.tsx";
import { useAction, useLoad } from "../../use-load.ts";
import { NameOf } from "../records.tsx";
import { SchedulesTab, SubscriptionsTab } from "./arrangements.tsx";
import { PermissionsTab } from "./permissions.tsx";
import { ArtifactsTab, MemoryTab } from "./storage.tsx";
import { ThreadsTab } from "./threads.tsx";

type Agent = ViewOf<typeof agents>;

const TABS: { id: string; title: string; Tab: ComponentType<{ agent: Agent; threadId?: string }> }[] = [
  { id: "threads", title: "Threads", Tab: ThreadsTab },
  { id: "permissions", title: "Permissions", Tab: PermissionsTab },
  { id: "memory", title: "Memory", Tab: MemoryTab },
  { id: "schedules", title: "Schedules", Tab: SchedulesTab },
  { id: "subscriptions", title: "Subscriptions", Tab: SubscriptionsTab },
  { id: "artifacts", title: "Artifacts", Tab: ArtifactsTab },
];

const PERIODS = { day: "today", month: "this month", total: "in all" };

function Spending({ agent }: { agent: Agent }) {
  const { client } = useSession();
  const { value, error } = useLoad(client.agent(agent.id).usage, [], { everyMs: 3000 });
  if (error !== undefined) return ` · Its usage cannot be read: ${describeError(error)}`;
  if (value === undefined) return null;
  const { maxTurns, maxTokens, maxUsd } = value.budget ?? {};
  const of = (used: number, most: number | undefined, unit: string) =>
    most === undefined ? counted(used, unit) : `${count(used)} of ${counted(most, unit)}`;
  const money = usd(value.usd) + (maxUsd === undefined ? "" : ` of ${usd(maxUsd)}`);
  return ` · ${of(value.turns, maxTurns, "turn")}, ${of(value.tokens, maxTokens, "token")} and ${money} ${PERIODS[value.period]}`;
}

function Change({ look, label, act }: { look: string; label: string; act(): Promise<unknown> }) {
  const change = useAction(act);
  return (
    <>
      <Problem error={change.error} />
      <button type="button" class={look} disabled={change.isBusy} onClick={change.run}>
        {label}
      </button>
    </>
  );
}

/** A held agent gets both, since its unfinished work may be either dropped or run. */
function StandingControl({ agent, onChanged }: { agent: Agent; onChanged(): void }) {
  const { suspend, resume } = useSession().client.agent(agent.id);
  return (
    <>
      {agent.status !== "suspended" && (
        <Opener label="Suspend" title="Suspend this agent?" look="danger">
          {() => (
            <>
              <p>
                Its running, queued and waiting turns are cancelled for good. It starts no others until it is resumed.
              </p>
              <div class="row end">
                <Change look="danger" label="Cancel its turns and suspend" act={() => suspend().then(onChanged)} />
              </div>
            </>
          )}
        </Opener>
      )}
      {agent.status !== "active" && <Change look="primary" label="Resume" act={() => resume().then(onChanged)} />}
    </>
  );
}

export function AgentPage({ agentId, route: [tabId, threadId] }: { agentId: string; route: string[] }) {
  const { client, can } = useSession();
  const loading = useLoad(() => client.agents.get(agentId), [], { everyMs: 5000 });
  const { id: current, Tab } = TABS.find(({ id }) => id === tabId) ?? { id: "threads", Tab: ThreadsTab };
  return (
    <Loaded from={loading}>
      {(agent) => (
        <>
          <PageHead
            title={
              <>
                <Plain>{agent.name}</Plain> <Badge>{agent.status}</Badge>
              </>
            }
            actions={can("configure") && <StandingControl agent={agent} onChanged={loading.reload} />}
          >
            Profile <NameOf id={agent.profileId} records="profiles" />, identity{" "}
            <NameOf id={agent.identity} records="identities" />
            <Spending agent={agent} />
          </PageHead>
          {agent.status === "held" && (
            <Notice tone="warn">
              This agent was restored with unfinished work, which may have run since the backup. Nothing runs until you
              resume it, so first cancel what must not run again.
            </Notice>
          )}
          <Tabs current={current} tabs={TABS.map((tab) => ({ ...tab, href: href("agents", agent.id, tab.id) }))} />
          <Tab agent={agent} threadId={threadId} />
        </>
      )}
    </Loaded>
  );
}
