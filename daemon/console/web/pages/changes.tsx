import type { AuditEntry } from "../../../control/audit.ts";
import { useSession } from "../session.ts";
import { Badge } from "../ui/badge.tsx";
import { Facts, Opener, PageHead } from "../ui/layout.tsx";
import { Empty } from "../ui/notices.tsx";
import { PagedTable } from "../ui/table.tsx";
import { Json, Plain, Time } from "../ui/text.tsx";

const BOOKKEEPING = ["id", "version", "createdAt", "updatedAt"];

function changedFields({ before = {}, after = {} }: AuditEntry): string[] {
  return Object.keys({ ...before, ...after }).filter(
    (field) => !BOOKKEEPING.includes(field) && JSON.stringify(before[field]) !== JSON.stringify(after[field]),
  );
}

function Change({ entry }: { entry: AuditEntry }) {
  const fields = changedFields(entry);
  const side = (title: string, record: AuditEntry["before"]) =>
    record && (
      <div class="stack tight">
        <h3 class="label">{title}</h3>
        <Json value={Object.fromEntries(fields.map((field) => [field, record[field]]))} />
      </div>
    );
  return (
    <>
      <Facts facts={{ By: <Plain>{entry.by}</Plain>, At: entry.at, Version: entry.version, Turn: entry.turnId }} />
      {fields.length === 0 ? (
        <p class="muted">Only something that the log does not hold changed, such as a secret.</p>
      ) : (
        <div class="halves">
          {side("Before", entry.before)}
          {side("After", entry.after)}
        </div>
      )}
    </>
  );
}

export function ChangesPage() {
  const { client } = useSession();
  return (
    <>
      <PageHead title="Change log">Every change to the workspace's configuration, and who made it.</PageHead>
      <PagedTable
        load={client.audit.page}
        columns={{
          Record: (entry) => <Opener label={<Plain>{entry.name}</Plain>}>{() => <Change entry={entry} />}</Opener>,
          Kind: ({ kind }) => kind,
          Change: (entry) => (
            <>
              <Badge>{entry.action}</Badge>{" "}
              <span class="muted">{entry.action === "update" && changedFields(entry).join(", ")}</span>
            </>
          ),
          By: ({ by }) => <Plain>{by}</Plain>,
          When: ({ at }) => <Time at={at} />,
        }}
        empty={<Empty title="Nothing has changed yet" />}
      />
    </>
  );
}
