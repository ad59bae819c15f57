/** Which profile may call which tool, worked out by the engine that enforces it. */

import { useMemo, useState } from "preact/hooks";
import type { compileAccess, Reach } from "../../../../../policy/access.ts";
import { count } from "../../../../amounts.ts";
import { conditionsText } from "../../../../cli/describe.ts";
import { useSession } from "../../session.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Field } from "../../ui/form.tsx";
import { Opener } from "../../ui/layout.tsx";
import { Empty, Loaded } from "../../ui/notices.tsx";
import { Paged } from "../../ui/table.tsx";
import { Code, Plain, ToolName } from "../../ui/text.tsx";
import { useLoad } from "../../use-load.ts";
import type { Role } from "./draft.ts";

const PROFILES_SHOWN = 12;
const TOOLS_SHOWN = 150;

const isBuiltin = (tool: string) => Number(tool.startsWith("tool:builtin:"));
const ownFirst = (tools: string[]) => tools.toSorted((left, right) => isBuiltin(left) - isBuiltin(right));

interface Props {
  profiles: { id: string; name: string; roleIds: string[] }[];
  tools: string[];
  roles: Role[];
  compile: typeof compileAccess;
}

function Cell({ tool, reach: { access, grants } }: { tool: string; reach: Reach }) {
  if (access === "none") return <span class="muted">–</span>;
  return (
    <Opener label={access} title={<ToolName id={tool} />} look={`badge ${toneOf(access)}`}>
      {() =>
        grants.map(({ role, entry, selector, where }) => (
          <p key={`${role} ${entry}`}>
            The role <Plain>{role}</Plain> {access === "denied" ? "denies" : "allows"}{" "}
            <Code>{where ? `${selector} where ${conditionsText(where)}` : selector}</Code>
          </p>
        ))
      }
    </Opener>
  );
}

function Matrix({ profiles, tools, roles, compile }: Props) {
  const accesses = useMemo(
    () => profiles.map(({ roleIds }) => compile(roles.filter(({ id }) => roleIds.includes(id)))),
    [profiles],
  );
  // The tools that some profile reaches are the ones of interest, so they come first.
  const isReached = (tool: string) => accesses.some(({ reach }) => reach(tool).access !== "none");
  const rows = [...tools.filter(isReached), ...tools.filter((tool) => !isReached(tool))];
  return (
    <div class="scroller">
      <table class="matrix">
        {rows.length > TOOLS_SHOWN && (
          <caption>{count(rows.length - TOOLS_SHOWN)} more tools: narrow the list.</caption>
        )}
        <thead>
          <tr>
            <th scope="col">Tool</th>
            {profiles.map(({ id, name }) => (
              <th key={id} scope="col">
                <Plain>{name}</Plain>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, TOOLS_SHOWN).map((tool) => (
            <tr key={tool}>
              <th scope="row">
                <ToolName id={tool} />
              </th>
              {accesses.map(({ reach }, index) => (
                <td key={index}>
                  <Cell tool={tool} reach={reach(tool)} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function AccessGrid() {
  const { client } = useSession();
  const [part, setPart] = useState("");
  const loading = useLoad(
    () => Promise.all([import("../../../../../policy/access.ts"), client.roles.all(), client.tools.all()]),
    [],
  );
  const empty = <Empty title="No profiles yet">Each profile gets a column here, against every tool.</Empty>;
  return (
    <>
      <div class="row">
        <Field label="Find a tool" placeholder="Tool name holds…" value={part} onChange={setPart} />
        <p class="muted small">What the roles allow. A hook may still block a call, or ask for approval.</p>
      </div>
      <div class="card">
        <Loaded from={loading}>
          {([engine, roles, catalog]) => (
            <Paged load={client.profiles.page} limit={PROFILES_SHOWN} empty={empty}>
              {(profiles) => (
                <Matrix
                  profiles={profiles}
                  roles={roles}
                  tools={ownFirst(catalog.map(({ id }) => id)).filter((id) =>
                    id.toLowerCase().includes(part.toLowerCase()),
                  )}
                  compile={engine.compileAccess}
                />
              )}
            </Paged>
          )}
        </Loaded>
      </div>
    </>
  );
}
