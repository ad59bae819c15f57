import { count, counted } from "../../../amounts.ts";
import type { Page } from "../../../api/paging.ts";
import type { RecordedCall } from "../../../services/calls/search.ts";
import type { Summary } from "../../view-routes.ts";
import { usd } from "../format.ts";
import { href, threadHref } from "../route.ts";
import { agentRows, useSession } from "../session.ts";
import { Badge } from "../ui/badge.tsx";
import { DailyChart } from "../ui/chart.tsx";
import { Card, PageHead } from "../ui/layout.tsx";
import { Empty, Loaded } from "../ui/notices.tsx";
import { Table } from "../ui/table.tsx";
import { Plain, Time, ToolName } from "../ui/text.tsx";
import { useLoad } from "../use-load.ts";
import { AGENT_COLUMNS, NoAgents } from "./agents.tsx";
import { useInbox } from "./approvals.tsx";

const ROWS = 5;

function Charts({ days }: Pick<Summary, "days">) {
  const of = (field: "agents" | "turns" | "denials" | "usd") => days.map((day) => ({ ...day, amount: day[field] }));
  return (
    <div class="charts">
      <DailyChart title="Agents at work" look="info" days={of("agents")} format={count} />
      <DailyChart title="Turns" look="info" days={of("turns")} format={count} />
      <DailyChart title="Denied calls" look="bad" days={of("denials")} format={count} />
      <DailyChart title="Spend" look="good" days={of("usd")} format={usd} />
    </div>
  );
}

function LiveTurns({ live }: Pick<Summary, "live">) {
  const waiting = useInbox(1).value?.count ?? 0;
  return (
    <Card
      title="Live turns"
      actions={<span class="muted">{count(live.count) + (live.more ? "+" : "")} under way</span>}
    >
      <ul class="list">
        {waiting > 0 && (
          <li class="row spread">
            <a href={href("approvals")}>{counted(waiting, "call")} waiting for a person</a>
            <Badge>waiting</Badge>
          </li>
        )}
        {live.some.map((turn) => (
          <li key={turn.threadId} class="row spread">
            <a href={threadHref(turn)}>
              <Plain>{turn.agentName}</Plain> <code class="muted">…{turn.threadId.slice(-6)}</code>
            </a>
            <Badge>{turn.status}</Badge>
          </li>
        ))}
      </ul>
      {live.count + waiting === 0 && <Empty title="Nothing is running">Turns show here while they run.</Empty>}
    </Card>
  );
}

function Denials() {
  const { client } = useSession();
  const query = { verdict: "deny,block", limit: 3 };
  const calls = useLoad(() => client.request<Page<RecordedCall>>("GET", "/v1/calls", { query }), [], { everyMs: 5000 });
  return (
    <Card title="Latest denials">
      <Loaded from={calls}>
        {({ data }) => (
          <ul class="list">
            {data.length === 0 && (
              <li>
                <Empty title="No call has been denied">Calls that a role or a hook refuses show here, with why.</Empty>
              </li>
            )}
            {data.map((call) => (
              <li key={call.callId}>
                <div class="row">
                  <Badge>{call.verdict}</Badge>
                  <ToolName id={call.tool} />
                  <a class="grow" href={threadHref(call)}>
                    <Plain>{call.agentName}</Plain>
                  </a>
                  <Time at={call.at} />
                </div>
                <p class="muted small clamp">
                  <Plain>{call.reason}</Plain>
                </p>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}

function Agents({ agents }: Pick<Summary, "agents">) {
  const { client } = useSession();
  const rows = useLoad(() => agentRows(client).page({ limit: ROWS }), [], { everyMs: 5000 });
  const standings = Object.entries(agents).flatMap(([status, many]) => (many > 0 ? `${count(many)} ${status}` : []));
  return (
    <Card title="Agents" actions={standings.length > 0 && <a href={href("agents")}>{standings.join(", ")}</a>}>
      <Loaded from={rows}>
        {({ data }) => (data.length > 0 ? <Table columns={AGENT_COLUMNS} items={data} /> : <NoAgents />)}
      </Loaded>
    </Card>
  );
}

export function OverviewPage() {
  const { client } = useSession();
  const summary = useLoad(() => client.request<Summary>("GET", "/v1/console/summary"), [], { everyMs: 2000 });
  return (
    <>
      <PageHead title="Overview">What this workspace's agents did in the last 30 days, by UTC day.</PageHead>
      <Loaded from={summary}>
        {({ agents, days, live }) => (
          <>
            <Charts days={days} />
            <div class="halves">
              <LiveTurns live={live} />
              <Denials />
            </div>
            <Agents agents={agents} />
          </>
        )}
      </Loaded>
    </>
  );
}
