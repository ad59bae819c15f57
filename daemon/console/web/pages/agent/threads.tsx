/** An agent's threads, the open one, and the box in which to write to it. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Thread } from "../../../../../actors/records.ts";
import { clipped } from "../../format.ts";
import { href, threadHref } from "../../route.ts";
import { useSession } from "../../session.ts";
import { Form } from "../../ui/form.tsx";
import { Empty, Notice, Problem } from "../../ui/notices.tsx";
import { Paged } from "../../ui/table.tsx";
import { Plain, Time } from "../../ui/text.tsx";
import { useAction, useLoad } from "../../use-load.ts";
import { TurnView } from "./turn.tsx";
import { useThread } from "./use-thread.ts";

/** A reader who is this near the end is following it. */
const FOLLOWING_PIXELS = 80;

function ThreadLink({ thread: { id, agentId, subject, createdAt }, isOpen }: { thread: Thread; isOpen: boolean }) {
  const { threads } = useSession().client.agent(agentId);
  const opening = useLoad(async () => {
    const [first] = (await threads.events(id).page({ limit: 1 })).data;
    const part = first?.type === "turn.queued" ? first.data.input.find(({ type }) => type === "text") : undefined;
    return part?.type === "text" ? clipped(part.text, 80) : "A thread with no text";
  }, [isOpen]);
  return (
    <a href={threadHref({ agentId, threadId: id })} aria-current={isOpen && "page"}>
      <span class="clip">
        <Plain>{opening.value ?? id}</Plain>
      </span>
      <span class="muted small clip">
        <Time at={createdAt} /> {subject !== undefined && <Plain>{`· ${subject}`}</Plain>}
      </span>
    </a>
  );
}

/** `sent` counts the messages that were written here, each of which goes to the end. */
function Conversation({ agentId, threadId, sent }: { agentId: string; threadId: string; sent: number }) {
  const thread = useThread(agentId, threadId);
  const earlier = useAction(thread.loadEarlier);
  const pane = useRef<HTMLDivElement>(null);
  const fromEnd = useRef(0);
  const shownFrom = useRef<number | undefined>(undefined);

  useLayoutEffect(() => {
    thread.isFollowing.current = true;
  }, [sent]);

  // Earlier events arrive above what is being read, and new ones below it. Neither may move it, unless it is the end.
  useLayoutEffect(() => {
    const grewUpward = (thread.firstSeq ?? 0) < (shownFrom.current ?? 0);
    shownFrom.current = thread.firstSeq;
    if (!pane.current || !(thread.isFollowing.current || grewUpward)) return;
    const { scrollHeight, clientHeight } = pane.current;
    pane.current.scrollTop = scrollHeight - clientHeight - (thread.isFollowing.current ? 0 : fromEnd.current);
  });

  function onScroll({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: { currentTarget: Element }): void {
    fromEnd.current = scrollHeight - scrollTop - clientHeight;
    thread.isFollowing.current = fromEnd.current < FOLLOWING_PIXELS;
  }

  return (
    <div ref={pane} class="conversation" role="log" aria-label="Turns" tabIndex={0} onScroll={onScroll}>
      {(thread.firstSeq ?? 1) > 1 && (
        <button type="button" class="earlier" disabled={earlier.isBusy} onClick={earlier.run}>
          Show earlier turns
        </button>
      )}
      <Problem error={earlier.error} />
      {thread.turns.map((turn) => (
        <TurnView key={turn.id} agentId={agentId} threadId={threadId} turn={turn} />
      ))}
      {thread.isLost && <Notice tone="warn">The daemon is out of reach. Trying again…</Notice>}
      <Problem error={thread.error} retry={thread.retry} />
    </div>
  );
}

function Composer({ agentId, threadId, onSent }: { agentId: string; threadId?: string; onSent(): void }) {
  const { client, can } = useSession();
  const [text, setText] = useState("");
  /** Sending the same text again, after a reply was lost, must not start a second turn. */
  const attempt = useRef({ message: "", idempotencyKey: "" });
  const send = useAction(async () => {
    if (text.trim() === "") return;
    const message = JSON.stringify([threadId, text]);
    if (attempt.current.message !== message) {
      attempt.current = { message, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    }
    const turn = await client.agent(agentId).turns.start({ input: text, threadId }, attempt.current);
    attempt.current.message = "";
    setText((typed) => (typed.startsWith(text) ? typed.slice(text.length) : typed));
    location.assign(threadHref(turn));
    onSent();
  });
  if (!can("turns")) return <p class="composer muted small">This session cannot write: it lacks the scope turns.</p>;

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send.run();
  }

  return (
    <Form look="composer" onSubmit={send.run}>
      <Problem error={send.error} />
      <textarea
        aria-label="Message"
        placeholder="Write a message. Shift+Enter starts a new line."
        rows={1}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <button type="submit" class="primary" disabled={send.isBusy}>
        Send
      </button>
    </Form>
  );
}

export function ThreadsTab({ agent: { id: agentId }, threadId }: { agent: { id: string }; threadId?: string }) {
  const { threads } = useSession().client.agent(agentId);
  const [sent, setSent] = useState(0);
  return (
    <div class="card chat">
      <nav class="threads" aria-label="Threads">
        <a class="button" href={href("agents", agentId, "threads")}>
          New thread
        </a>
        <Paged load={threads.page} limit={20} everyMs={2000} empty={<p class="muted small">No threads yet.</p>}>
          {(all) => all.map((thread) => <ThreadLink key={thread.id} thread={thread} isOpen={thread.id === threadId} />)}
        </Paged>
      </nav>
      <div class="thread">
        {threadId === undefined ? (
          <Empty title="Start a thread" command='call memory.get {"key": "plan"}'>
            Each turn shows its model calls, tool calls and verdicts. On builtin/script, a line like this makes a call.
          </Empty>
        ) : (
          <Conversation key={threadId} agentId={agentId} threadId={threadId} sent={sent} />
        )}
        <Composer agentId={agentId} threadId={threadId} onSent={() => setSent(sent + 1)} />
      </div>
    </div>
  );
}
