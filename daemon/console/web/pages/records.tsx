/** The records that the console shows and does not change. */

import type { ComponentChildren } from "preact";
import { count } from "../../../amounts.ts";
import type { Meta } from "../../../control/kind.ts";
import { usd } from "../format.ts";
import { href } from "../route.ts";
import { useSession } from "../session.ts";
import { Badge } from "../ui/badge.tsx";
import { Opener, PageHead } from "../ui/layout.tsx";
import { Empty, Loaded } from "../ui/notices.tsx";
import { PagedTable, Table } from "../ui/table.tsx";
import { Code, Json, Plain, Time, ToolName } from "../ui/text.tsx";
import { useLoad } from "../use-load.ts";

const APPLY = "writ apply -f workspace.yaml";

/** A record's name, which opens the whole of it. */
export const Named = ({
  record,
  children,
}: {
  record: { id: string; name?: string };
  children?: ComponentChildren;
}) => (
  <Opener label={<Plain>{record.name ?? record.id}</Plain>}>
    {() => (
      <>
        {children}
        <Json value={record} />
      </>
    )}
  </Opener>
);

export const changed = ({ updatedAt }: Pick<Meta, "updatedAt">) => <Time at={updatedAt} />;

const named = (record: Meta) => <Named record={record} />;

const codes = (items: string[] = []) =>
  items.length === 0 ? undefined : (
    <span class="row">
      {items.map((item) => (
        <Code key={item}>{item}</Code>
      ))}
    </span>
  );

/** Shows the id until the name has come, and for good if the record has gone. */
export function NameOf({ id, records }: { id: string; records: string }) {
  const { client } = useSession();
  const { value } = useLoad(() => client.request<Meta>("GET", `/v1/${records}/${id}`), [id]);
  return <Plain>{value?.id === id ? value.name : id}</Plain>;
}

export function ProfilesPage() {
  const { client } = useSession();
  const roles = useLoad(() => client.roles.all(), []);
  return (
    <>
      <PageHead title="Profiles">A profile gives its agents their models, prompt, roles and hooks.</PageHead>
      <Loaded from={roles}>
        {(all) => (
          <PagedTable
            load={client.profiles.page}
            columns={{
              Profile: named,
              Models: ({ models }) => codes(models),
              Roles: ({ roleIds }) => (
                <span class="row">
                  {roleIds.length === 0 && <span class="muted">None, so no tools</span>}
                  {roleIds.map((id) => (
                    <a key={id} href={href("roles", id)}>
                      <Plain>{all.find((role) => role.id === id)?.name ?? id}</Plain>
                    </a>
                  ))}
                </span>
              ),
              Hooks: ({ hooks }) => codes([...new Set(hooks.map((hook) => `${hook.on}: ${hook.do}`))]),
              Changed: changed,
            }}
            empty={
              <Empty title="No profiles yet" command={APPLY}>
                Describe one in a workspace file. Many agents may share it.
              </Empty>
            }
          />
        )}
      </Loaded>
    </>
  );
}

function ToolsOf({ toolset }: { toolset: string }) {
  const { client } = useSession();
  const load = async () => (await client.tools.all()).filter(({ id }) => id.startsWith(`tool:workspace:${toolset}.`));
  return (
    <Loaded from={useLoad(load, [toolset])}>
      {(tools) =>
        tools.length > 0 && (
          <div class="card">
            <Table
              items={tools}
              columns={{
                Tool: ({ id }) => <ToolName id={id} />,
                Effect: ({ effect }) => <Badge>{effect}</Badge>,
                Description: ({ description }) => <Plain>{description}</Plain>,
              }}
            />
          </div>
        )
      }
    </Loaded>
  );
}

const LoadError = ({ message, file, line }: { message: string; file?: string; line?: number }) => (
  <p class="small load-error">
    {file !== undefined && <Code>{line === undefined ? file : `${file}:${line}`}</Code>} <Plain>{message}</Plain>
  </p>
);

export function ToolsetsPage() {
  const { client } = useSession();
  return (
    <>
      <PageHead title="Toolsets">
        Plugins, MCP servers and APIs. An agent gets their tools only through a role.
      </PageHead>
      <PagedTable
        load={client.toolsets.page}
        everyMs={3000}
        columns={{
          Toolset: (toolset) => (
            <Named record={toolset}>
              <ToolsOf toolset={toolset.name} />
            </Named>
          ),
          Kind: ({ kind }) => kind,
          Tools: ({ toolCount }) => count(toolCount),
          Connection: ({ connection }) => connection && <Plain>{connection}</Plain>,
          Status: ({ status, error }) => (
            <>
              <Badge>{status}</Badge>
              {error && <LoadError {...error} />}
            </>
          ),
          Changed: changed,
        }}
        empty={
          <Empty title="No toolsets yet" command="writ plugin new billing">
            Write a plugin, or name an MCP server or an OpenAPI document in a workspace file.
          </Empty>
        }
      />
    </>
  );
}

export function ConnectionsPage() {
  const { client } = useSession();
  return (
    <>
      <PageHead title="Connections">
        A secret, and the hosts that it may be sent to. No secret can be read back.
      </PageHead>
      <PagedTable
        load={client.connections.page}
        columns={{
          Connection: named,
          Type: ({ auth }) => auth.type,
          Hosts: ({ hosts }) => codes(hosts),
          Owner: ({ owner }) => (owner === "workspace" ? owner : <NameOf id={owner} records="identities" />),
          Changed: changed,
        }}
        empty={
          <Empty title="No connections yet" command={APPLY}>
            Add one to a workspace file, with its secret taken from a variable. Models and tools never see it.
          </Empty>
        }
      />
    </>
  );
}

export function ModelsPage() {
  const { client } = useSession();
  return (
    <>
      <PageHead title="Models">
        The catalog from which profiles pick. Add one with <code>writ model add</code>.
      </PageHead>
      <PagedTable
        load={client.models.page}
        columns={{
          Model: named,
          API: ({ api }) => api,
          Context: ({ contextTokens }) => contextTokens && count(contextTokens),
          "Per million tokens": ({ price }) => price && `${usd(price.input)} in, ${usd(price.output)} out`,
          Tags: ({ tags }) => codes(tags),
          Changed: changed,
        }}
        empty={<Empty title="No models yet" />}
      />
    </>
  );
}
