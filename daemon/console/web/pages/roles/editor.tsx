/** Edits one role. It is linted as it is typed, and can be saved only from the review of what it would change. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { LintReport } from "../../../../services/analysis/lint.ts";
import { goTo } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Field } from "../../ui/form.tsx";
import { Opener, PageHead } from "../../ui/layout.tsx";
import { Loaded, Notice, Problem } from "../../ui/notices.tsx";
import { Plain, Time } from "../../ui/text.tsx";
import { useLoad } from "../../use-load.ts";
import { bodyOf, type Draft, draftOf, fileOf, type Role } from "./draft.ts";
import { Entries, Findings, type Tool } from "./entries.tsx";
import { ReviewDeletion, ReviewEdit } from "./review.tsx";
import { TryCall } from "./try-call.tsx";

/** An edit outlasts a visit to another page, and a reload. */
function useDraft(role: Role | undefined) {
  const { workspace } = useSession();
  const key = `writ.draft ${role?.id ?? workspace}`;
  const [edit, setEdit] = useState<Draft | undefined>(
    () => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined,
  );
  const saved = draftOf(role);
  function setDraft(draft?: Draft): void {
    if (draft) sessionStorage.setItem(key, JSON.stringify(draft));
    else sessionStorage.removeItem(key);
    setEdit(draft);
  }
  return {
    draft: edit ?? saved,
    isEdited: edit !== undefined && JSON.stringify(edit) !== JSON.stringify(saved),
    setDraft,
  };
}

function useLint(draft: Draft, isEdited: boolean, takenNames: string[]) {
  const { client } = useSession();
  async function lint() {
    const name = draft.name.trim().normalize();
    if (name === "" && isEdited) throw new Error("Give the role a name.");
    if (takenNames.includes(name)) throw new Error(`There is already a role named ${name}.`);
    const body = isEdited ? { file: fileOf(draft) } : {};
    const { findings } = await client.request<LintReport>("POST", "/v1/policy/lint", { body });
    return findings.filter(({ role }) => role === name);
  }
  const { value = [], error, isCurrent } = useLoad(lint, [JSON.stringify(draft)], { delayMs: 250 });
  const findings = error === undefined ? value : [];
  return { findings, error, isSound: isCurrent && findings.every(({ severity }) => severity !== "error") };
}

interface Props {
  role: Role | undefined;
  takenNames: string[];
  tools: Tool[];
  onSaved(role: Role): void;
}

function Origin({ role }: Pick<Props, "role">) {
  if (role === undefined) return "A role grants nothing until a profile holds it.";
  return (
    <>
      Version {role.version}, changed <Time at={role.updatedAt} />.{" "}
      {role.managedBy && <Plain>{`Applying ${role.managedBy} again would undo an edit made here.`}</Plain>}
    </>
  );
}

function Editor({ role, takenNames, tools, onSaved }: Props) {
  const { client, can } = useSession();
  const { draft, isEdited, setDraft } = useDraft(role);
  const { findings, error, isSound } = useLint(draft, isEdited, takenNames);

  async function save(): Promise<void> {
    const body = bodyOf(draft);
    const saved = await (role ? client.roles.update(role.id, body, draft.version) : client.roles.create(body));
    setDraft(undefined);
    onSaved(saved);
  }

  const actions = (
    <>
      {role && !isEdited && (
        <Opener label="Delete" title="Delete this role?" look="danger">
          {() => <ReviewDeletion role={role} />}
        </Opener>
      )}
      {isEdited && (
        <button type="button" onClick={() => setDraft(undefined)}>
          Discard
        </button>
      )}
      <Opener label="Review and save" title="What this would change" look="primary" disabled={!isEdited || !isSound}>
        {(close) => <ReviewEdit draft={draft} findings={findings} save={() => save().then(close)} />}
      </Opener>
    </>
  );
  const listProps = { tools, findings };
  return (
    <>
      <PageHead title={role ? <Plain>{role.name}</Plain> : "New role"} actions={can("configure") && actions}>
        <Origin role={role} />
      </PageHead>
      <div class="with-aside">
        <fieldset class="stack" aria-label="Rules" disabled={!can("configure")}>
          {draft.version !== role?.version && (
            <Notice tone="warn">This role has changed since your edit began. Discard the edit to see how.</Notice>
          )}
          {!role && <Field label="Name" titled value={draft.name} onChange={(name) => setDraft({ ...draft, name })} />}
          <Entries
            {...listProps}
            list="allow"
            entries={draft.allow}
            onChange={(allow) => setDraft({ ...draft, allow })}
          />
          <Entries {...listProps} list="deny" entries={draft.deny} onChange={(deny) => setDraft({ ...draft, deny })} />
          <Findings findings={findings.filter(({ path = "" }) => !/^(allow|deny)\[/.test(path))} />
          <Problem error={error} />
        </fieldset>
        <TryCall draft={isEdited ? draft : undefined} />
      </div>
    </>
  );
}

export function RoleEditor({ roleId }: { roleId: string }) {
  const { client } = useSession();
  const [saved, setSaved] = useState<Role>();
  const loading = useLoad(async () => {
    const [tools, roles] = await Promise.all([client.tools.all(), client.roles.all()]);
    const role = roleId === "new" ? undefined : await client.roles.get(roleId);
    return { role, tools, takenNames: role ? [] : roles.map(({ name }) => name) };
  }, []);
  // An ordinary effect runs a frame later, and would bring back whoever had moved on by then.
  useLayoutEffect(() => {
    if (saved && roleId === "new") goTo("roles", saved.id);
  }, [saved]);
  return (
    <Loaded from={loading}>{(props) => <Editor {...props} role={saved ?? props.role} onSaved={setSaved} />}</Loaded>
  );
}
