/** An agent's memory and artifacts, or those of one of its subjects. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { sizeText } from "../../../../amounts.ts";
import type { Artifact } from "../../../../services/artifacts/artifacts.ts";
import type { MemoryEntry } from "../../../../services/memory/memory.ts";
import { useSession } from "../../session.ts";
import { StoredImage, saveFile } from "../../ui/file.tsx";
import { Field } from "../../ui/form.tsx";
import { Facts, Opener } from "../../ui/layout.tsx";
import { Empty, Loaded, Problem } from "../../ui/notices.tsx";
import { PagedTable } from "../../ui/table.tsx";
import { Code, Json, Plain, Preview, Prose, Time } from "../../ui/text.tsx";
import { useAction, useLoad } from "../../use-load.ts";

const MAX_TEXT_BYTES = 2 ** 20;
const MAX_IMAGE_BYTES = 16 * 2 ** 20;

type Filter = { prefix: string; subject?: string };

function Filtered({ by, children }: { by: string; children(filter: Filter): ComponentChildren }) {
  const [prefix, setPrefix] = useState("");
  const [subject, setSubject] = useState("");
  return (
    <>
      <div class="row">
        <Field label={`${by} prefix`} placeholder={`${by} starts with…`} value={prefix} onChange={setPrefix} />
        <Field label="Subject" placeholder="Subject (optional)" value={subject} onChange={setSubject} />
      </div>
      {children({ prefix, subject: subject || undefined })}
    </>
  );
}

export function MemoryTab({ agent }: { agent: { id: string } }) {
  const { client } = useSession();
  const memory = client.listing<MemoryEntry, Filter>(`${client.agent(agent.id).path}/memory`);
  return (
    <Filtered by="Key">
      {(filter) => (
        <PagedTable
          load={(query) => memory.page({ ...query, ...filter })}
          filter={JSON.stringify(filter)}
          columns={{
            Key: ({ key, value }) => <Opener label={<Plain>{key}</Plain>}>{() => <Json value={value} />}</Opener>,
            Value: ({ value }) => <Preview value={value} />,
            Version: ({ version }) => version,
            Changed: ({ updatedAt }) => <Time at={updatedAt} />,
          }}
          empty={<Empty title="Nothing in memory">What the agent keeps with memory.set shows here.</Empty>}
        />
      )}
    </Filtered>
  );
}

function TextFile({ path }: { path: string }) {
  const { readFile } = useSession();
  return (
    <Loaded from={useLoad(async () => (await readFile(path)).text(), [path])}>{(text) => <Prose>{text}</Prose>}</Loaded>
  );
}

/** HTML and SVG are shown as their source, since they can hold scripts. */
function ArtifactView({ artifact, path }: { artifact: Artifact; path: string }) {
  const { readFile } = useSession();
  const { mediaType, bytes: size } = artifact;
  const save = useAction(async () => saveFile(artifact.path.split("/").at(-1) ?? "", await readFile(path)));
  return (
    <>
      <Facts
        facts={{ Type: <Plain>{mediaType}</Plain>, Size: sizeText(size), "SHA-256": <Code>{artifact.sha256}</Code> }}
      />
      {/^image\/(png|jpeg|gif|webp)/.test(mediaType) && size <= MAX_IMAGE_BYTES && (
        <StoredImage path={path} alt={artifact.path} />
      )}
      {/^text\/|json|xml|yaml/.test(mediaType) && size <= MAX_TEXT_BYTES && (
        <div class="json">
          <TextFile path={path} />
        </div>
      )}
      <Problem error={save.error} />
      <div class="row end">
        <button type="button" disabled={save.isBusy} onClick={save.run}>
          Save the file
        </button>
      </div>
    </>
  );
}

export function ArtifactsTab({ agent }: { agent: { id: string } }) {
  const { client } = useSession();
  const base = `${client.agent(agent.id).path}/artifacts`;
  function pathOf({ path, version }: Artifact, { subject }: Filter): string {
    const query = new URLSearchParams({ version: String(version), ...(subject && { subject }) });
    return `${base}/${path.split("/").map(encodeURIComponent).join("/")}?${query.toString()}`;
  }
  return (
    <Filtered by="Path">
      {(filter) => (
        <PagedTable
          load={(query) => client.listing<Artifact, Filter>(base).page({ ...query, ...filter })}
          filter={JSON.stringify(filter)}
          columns={{
            Path: (artifact) => (
              <Opener label={<Plain>{artifact.path}</Plain>}>
                {() => <ArtifactView artifact={artifact} path={pathOf(artifact, filter)} />}
              </Opener>
            ),
            Type: ({ mediaType }) => <Plain>{mediaType}</Plain>,
            Size: ({ bytes: size }) => sizeText(size),
            Version: ({ version }) => version,
            Written: ({ createdAt }) => <Time at={createdAt} />,
          }}
          empty={<Empty title="No artifacts">The files that the agent saves with artifacts.write show here.</Empty>}
        />
      )}
    </Filtered>
  );
}
