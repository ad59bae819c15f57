/** What saving or deleting a role would do to agents' access, and to the calls that they have made. */

import type { ComponentChildren } from "preact";
import type { Condition } from "../../../../../policy/schemas.ts";
import { count, counted } from "../../../../amounts.ts";
import { conditionsText } from "../../../../cli/describe.ts";
import { path } from "../../../../client/http.ts";
import type { AccessChange } from "../../../../control/policies.ts";
import type { Finding } from "../../../../services/analysis/lint.ts";
import type { WhatIfReport } from "../../../../services/analysis/what-if.ts";
import { goTo } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Card } from "../../ui/layout.tsx";
import { Loaded, Notice, Problem } from "../../ui/notices.tsx";
import { Code, Plain, Preview, ToolName } from "../../ui/text.tsx";
import { useAction, useLoad } from "../../use-load.ts";
import { type Draft, fileOf, type Role } from "./draft.ts";
import { Findings } from "./entries.tsx";

const REPLAYED_DAYS = 30;
const MAX_AGENTS_NAMED = 6;

const Terms = ({ lead, where }: { lead: string; where?: Condition[][] }) => (
  <p class="muted small">
    {lead} {where ? <Code>{where.map(conditionsText).join(", or ")}</Code> : "any input"}
  </p>
);

const Moved = ({ word, tool, children }: { word: string; tool: string; children: ComponentChildren }) => (
  <li>
    <Badge>{word}</Badge> <ToolName id={tool} />
    {children}
  </li>
);

function AccessChanges({ access }: { access: AccessChange[] }) {
  if (access.length === 0) return <Notice tone="plain">No agent's access changes.</Notice>;
  return access.map(({ agents, gained, lost, changed }) => {
    const more = agents.length > MAX_AGENTS_NAMED ? ` and ${count(agents.length - MAX_AGENTS_NAMED)} more` : "";
    return (
      <Card key={agents[0]} title={<Plain>{`Access of ${agents.slice(0, MAX_AGENTS_NAMED).join(", ")}${more}`}</Plain>}>
        <ul class="list">
          {Object.entries({ gains: gained, loses: lost }).flatMap(([word, held]) =>
            held.map(({ tool, where }) => (
              <Moved key={tool} word={word} tool={tool}>
                {where && <Terms lead="Where" where={where} />}
              </Moved>
            )),
          )}
          {changed.map(({ tool, direction, before, after }) => (
            <Moved key={tool} word={direction} tool={tool}>
              <Terms lead="From" where={before.where} />
              <Terms lead="To" where={after.where} />
            </Moved>
          ))}
        </ul>
      </Card>
    );
  });
}

function Flips({ examined, flipped, flips }: WhatIfReport) {
  if (examined === 0) return null;
  return (
    <Card
      title={`${count(flipped)} of ${counted(examined, "call")} in the last ${REPLAYED_DAYS} days would go otherwise`}
    >
      <ul class="list">
        {flips.map(({ tool, from, to, calls, examples }) => (
          <li key={`${tool} ${from} ${to}`}>
            <p class="row">
              <ToolName id={tool} /> <Badge>{from}</Badge> becomes <Badge>{to}</Badge>
              <span class="muted">{counted(calls, "call")}</span>
            </p>
            {examples.map(({ callId, input, why }) => (
              <p key={callId} class="muted small example">
                {input && <Preview value={input} />}
                <Plain>{why}</Plain>
              </p>
            ))}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Confirm({ look, label, act }: { look: string; label: string; act(): Promise<unknown> }) {
  const action = useAction(act);
  return (
    <>
      <Problem error={action.error} />
      <div class="row end">
        <p class="muted small grow">It reaches each agent's next turn, and no turn that is running.</p>
        <button type="button" class={look} disabled={action.isBusy} onClick={action.run}>
          {label}
        </button>
      </div>
    </>
  );
}

export function ReviewEdit({ draft, findings, save }: { draft: Draft; findings: Finding[]; save(): Promise<void> }) {
  const { client } = useSession();
  const report = useLoad(async () => {
    const since = new Date(Date.now() - REPLAYED_DAYS * 86_400_000).toISOString();
    return client.request<WhatIfReport>("POST", "/v1/policy/what-if", { body: { file: fileOf(draft), since } });
  }, []);
  return (
    <Loaded from={report}>
      {(value) => (
        <>
          <AccessChanges access={value.access} />
          <Flips {...value} />
          <Findings findings={findings} />
          <Confirm look="primary" label="Save the role" act={save} />
        </>
      )}
    </Loaded>
  );
}

export function ReviewDeletion({ role }: { role: Role }) {
  const { client } = useSession();
  const rehearse = () =>
    client.request<{ access: AccessChange[] }>("DELETE", path`/v1/roles/${role.id}`, { query: { dryRun: true } });
  const remove = () => client.roles.delete(role.id, role.version).then(() => goTo("roles"));
  return (
    <Loaded from={useLoad(rehearse, [])}>
      {({ access }) => (
        <>
          <AccessChanges access={access} />
          <Confirm look="danger" label="Delete the role" act={remove} />
        </>
      )}
    </Loaded>
  );
}
