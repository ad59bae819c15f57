import { useState } from "preact/hooks";
import { count } from "../../../amounts.ts";
import type { AgentRow } from "../../view-routes.ts";
import { usd } from "../format.ts";
import { href } from "../route.ts";
import { agentRows, useSession } from "../session.ts";
import { Badge } from "../ui/badge.tsx";
import { Field } from "../ui/form.tsx";
import { PageHead } from "../ui/layout.tsx";
import { Empty } from "../ui/notices.tsx";
import { type Columns, PagedTable } from "../ui/table.tsx";
import { Plain } from "../ui/text.tsx";
import { AgentPage } from "./agent/agent.tsx";

export const AGENT_COLUMNS: Columns<AgentRow> = {
  Agent: ({ id, name }) => (
    <a href={href("agents", id)}>
      <Plain>{name}</Plain>
    </a>
  ),
  Status: ({ status }) => <Badge>{status}</Badge>,
  Profile: ({ profile }) => <Plain>{profile}</Plain>,
  "Turns today": ({ today }) => count(today.turns),
  "Denied today": ({ today }) => count(today.denials),
  "Spend today": ({ today }) => usd(today.usd),
};

export const NoAgents = () => (
  <Empty title="No agents yet" command="writ apply -f workspace.yaml">
    An agent runs turns under a profile, which gives it a model and roles. A workspace file makes all three.
  </Empty>
);

function AgentList() {
  const { client } = useSession();
  const [prefix, setPrefix] = useState("");
  return (
    <>
      <PageHead
        title="Agents"
        actions={<Field label="Find an agent" placeholder="Name starts with…" value={prefix} onChange={setPrefix} />}
      >
        Open one to talk to it, and to see what it did and why.
      </PageHead>
      <PagedTable
        load={(query) => agentRows(client).page({ ...query, prefix })}
        filter={prefix}
        columns={AGENT_COLUMNS}
        empty={prefix ? <Empty title="No agent's name starts so">Capital letters count.</Empty> : <NoAgents />}
      />
    </>
  );
}

export const AgentsPage = ({ route: [agentId, ...rest] }: { route: string[] }) =>
  agentId === undefined ? <AgentList /> : <AgentPage key={agentId} agentId={agentId} route={rest} />;
