import type { RoleEntry } from "../../../../../policy/schemas.ts";
import { shortName } from "../../../../../policy/tool-names.ts";
import { counted } from "../../../../amounts.ts";
import type { LintReport } from "../../../../services/analysis/lint.ts";
import { href } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Card, PageHead, Tabs } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/notices.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Code, Plain } from "../../ui/text.tsx";
import { useLoad } from "../../use-load.ts";
import { changed } from "../records.tsx";
import { RoleEditor } from "./editor.tsx";
import { Findings } from "./entries.tsx";
import { AccessGrid } from "./grid.tsx";
import { TryCall } from "./try-call.tsx";

const MAX_FINDINGS_SHOWN = 100;

const TABS = [
  { id: "list", title: "Roles", href: href("roles") },
  { id: "grid", title: "Profiles against tools", href: href("roles", "grid") },
];

function entryList(entries: RoleEntry[]) {
  if (entries.length === 0) return undefined;
  return entries.map((entry, index) => {
    const { tool, where } = typeof entry === "string" ? { tool: entry, where: undefined } : entry;
    return (
      <p key={index}>
        <Code>{tool.includes(".") ? shortName(tool) : tool}</Code>{" "}
        {where && <span class="muted small">with {counted(where.length, "condition")}</span>}
      </p>
    );
  });
}

function Lint() {
  const { client } = useSession();
  const report = useLoad(() => client.request<LintReport>("POST", "/v1/policy/lint"), []);
  return (
    <Card title="Lint">
      <Loaded from={report}>
        {({ findings }) => (
          <ul class="list">
            {findings.slice(0, MAX_FINDINGS_SHOWN).map((finding, index) => (
              <li key={index}>
                <Plain>{finding.role ?? finding.profile ?? finding.toolset ?? ""}</Plain>
                <Findings findings={[finding]} />
              </li>
            ))}
            {findings.length > MAX_FINDINGS_SHOWN && <li class="muted">writ policy lint lists the rest.</li>}
            {findings.length === 0 && <li class="muted">Every rule can act as it is written.</li>}
          </ul>
        )}
      </Loaded>
    </Card>
  );
}

function RoleList() {
  const { client } = useSession();
  return (
    <div class="with-aside">
      <div class="stack">
        <PagedTable
          load={client.roles.page}
          limit={64}
          columns={{
            Role: ({ id, name }) => (
              <a href={href("roles", id)}>
                <Plain>{name}</Plain>
              </a>
            ),
            Allows: ({ allow }) => entryList(allow),
            Denies: ({ deny }) => entryList(deny),
            Changed: changed,
          }}
          empty={<Empty title="No roles">Without a role, an agent has no tools.</Empty>}
        />
        <Lint />
      </div>
      <TryCall />
    </div>
  );
}

export function RolesPage({ route: [place = "list"] }: { route: string[] }) {
  const { can } = useSession();
  if (!TABS.some(({ id }) => id === place)) return <RoleEditor key={place} roleId={place} />;
  const create = (
    <a class="button primary" href={href("roles", "new")}>
      New role
    </a>
  );
  return (
    <>
      <PageHead title="Roles" actions={can("configure") && create}>
        An agent may call what any of its roles allows, less what any of them denies.
      </PageHead>
      <Tabs tabs={TABS} current={place} />
      {place === "grid" ? <AccessGrid /> : <RoleList />}
    </>
  );
}
