/** The inbox. A card that closes keeps its place, so that another never slides under a finger on its way down. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count } from "../../../amounts.ts";
import type { StoredWait } from "../../../store/journal.ts";
import type { Inbox } from "../../view-routes.ts";
import { threadHref } from "../route.ts";
import { useSession } from "../session.ts";
import { Badge } from "../ui/badge.tsx";
import { PageHead } from "../ui/layout.tsx";
import { Empty, Loaded } from "../ui/notices.tsx";
import { Code, Plain, Time, ToolName } from "../ui/text.tsx";
import { useLoad } from "../use-load.ts";
import { AnswerControls, ExactInput } from "./answer.tsx";

const PAGE = 20;

type Entry = Inbox["oldest"][number];

export function useInbox(limit: number) {
  const { client } = useSession();
  const load = () => client.request<Inbox>("GET", "/v1/console/inbox", { query: { limit } });
  return useLoad(load, [limit], { everyMs: 1500 });
}

function Outcome({ wait, onAnswered }: { wait: StoredWait; onAnswered(): void }) {
  const area = useRef<HTMLDivElement>(null);
  const { resolution } = wait;
  useLayoutEffect(() => {
    if (area.current && !resolution) area.current.style.minHeight = `${area.current.offsetHeight}px`;
  }, []);
  return (
    <div ref={area} class="stack tight outcome">
      {resolution ? (
        <p role="status">
          <Badge>{resolution.outcome}</Badge> by <Plain>{resolution.by}</Plain> <Time at={resolution.at} />
        </p>
      ) : (
        <AnswerControls wait={wait} onAnswered={onAnswered} />
      )}
    </div>
  );
}

function WaitCard({ entry: { id, agentId, agentName }, isOpen }: { entry: Entry; isOpen: boolean }) {
  const agent = useSession().client.agent(agentId);
  const loading = useLoad(async () => {
    const wait = (await agent.waits.get(id)) as StoredWait;
    return { wait, thread: await agent.threads.get(wait.threadId) };
  }, [isOpen]);
  return (
    <article class="card padded stack wait" data-closed={!isOpen || loading.value?.wait.resolution !== undefined}>
      <Loaded from={loading}>
        {({ wait, thread: { subject } }) => (
          <>
            <div>
              <h2>
                <Plain>{agentName}</Plain> {wait.kind === "approval" ? "asks to call" : "needs the result of"}{" "}
                <ToolName id={wait.tool} />
              </h2>
              <p class="muted">
                <Plain>{wait.message}</Plain>
              </p>
            </div>
            <ExactInput input={wait.input} />
            <p class="row muted small meta">
              {subject !== undefined && (
                <span>
                  For <Code>{subject}</Code>
                </span>
              )}
              <span>
                Asked <Time at={wait.createdAt} />
              </span>
              {wait.expiresAt && (
                <span>
                  Expires <Time at={wait.expiresAt} />
                </span>
              )}
              <a href={threadHref(wait)}>Open the thread</a>
            </p>
            <Outcome wait={wait} onAnswered={loading.reload} />
          </>
        )}
      </Loaded>
    </article>
  );
}

function Cards({ inbox, showMore }: { inbox: Inbox; showMore(): void }) {
  const [seen, setSeen] = useState(new Map<string, Entry>());
  const open = new Map(inbox.oldest.map((entry) => [entry.id, entry]));
  for (const [id, entry] of open) seen.set(id, entry);
  return (
    <div class="stack narrow">
      {[...seen.values()].map((entry) => (
        <WaitCard key={entry.id} entry={entry} isOpen={open.has(entry.id)} />
      ))}
      {inbox.count === 0 && (
        <div class="card">
          <Empty title="Nothing is waiting">
            When a hook asks for approval of a call, or an agent asks a question, it shows here by itself.
          </Empty>
        </div>
      )}
      <div class="row">
        {inbox.count > open.size && (
          <button type="button" onClick={showMore}>
            Show more of the {count(inbox.count)}
          </button>
        )}
        {seen.size > open.size && (
          <button type="button" onClick={() => setSeen(new Map())}>
            Clear the answered
          </button>
        )}
      </div>
    </div>
  );
}

export function ApprovalsPage() {
  const [limit, setLimit] = useState(PAGE);
  return (
    <>
      <PageHead title="Approvals">Oldest first. An approval lets one call run, with exactly the input shown.</PageHead>
      <Loaded from={useInbox(limit)}>
        {(inbox) => <Cards inbox={inbox} showMore={() => setLimit(Math.min(limit + PAGE, 1000))} />}
      </Loaded>
    </>
  );
}
