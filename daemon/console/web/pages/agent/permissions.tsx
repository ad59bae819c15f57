import { conditionsText } from "../../../../cli/describe.ts";
import type { Permissions } from "../../../../control/permissions.ts";
import { href } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Empty, Loaded } from "../../ui/notices.tsx";
import { Table } from "../../ui/table.tsx";
import { Code, Plain, ToolName } from "../../ui/text.tsx";
import { useLoad } from "../../use-load.ts";
import { TryCall } from "../roles/try-call.tsx";

function Reach({ tools, denied }: Permissions) {
  const rows = [...tools, ...denied.map(({ tool, denies }) => ({ tool, access: "denied", grants: denies }))];
  if (rows.length === 0)
    return <Empty title="This agent has no tools">Give its profile a role that allows some.</Empty>;
  return (
    <Table
      items={rows}
      columns={{
        Tool: ({ tool }) => <ToolName id={tool} />,
        Access: ({ access }) => <Badge>{access}</Badge>,
        Role: ({ grants }) =>
          grants.map(({ role, roleId = "", entry, where }) => (
            <p key={`${roleId} ${entry}`}>
              <a href={href("roles", roleId)}>
                <Plain>{role}</Plain>
              </a>{" "}
              {where && <Code>{`where ${conditionsText(where)}`}</Code>}
            </p>
          )),
      }}
    />
  );
}

export function PermissionsTab({ agent }: { agent: { id: string; name: string } }) {
  const permissions = useLoad(useSession().client.agent(agent.id).permissions, []);
  return (
    <div class="with-aside">
      <div class="card">
        <Loaded from={permissions}>{(value) => <Reach {...value} />}</Loaded>
      </div>
      <TryCall agentName={agent.name} />
    </div>
  );
}
