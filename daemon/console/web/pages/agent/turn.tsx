/** One turn: what was asked, a timeline of what happened, and how it ended. */

import { useMemo } from "preact/hooks";
import type { Event } from "../../../../../actors/events.ts";
import type { Part } from "../../../../../actors/model-port.ts";
import { path } from "../../../../client/http.ts";
import { between } from "../../format.ts";
import { useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { StoredImage } from "../../ui/file.tsx";
import { Opener } from "../../ui/layout.tsx";
import { Notice, Problem } from "../../ui/notices.tsx";
import { Json, Plain, Prose, Time } from "../../ui/text.tsx";
import { useAction } from "../../use-load.ts";
import { ReceiptView, SnapshotView } from "./proof.tsx";
import { Timeline } from "./timeline.tsx";
import type { ShownTurn } from "./use-thread.ts";

interface Props {
  agentId: string;
  threadId: string;
  turn: ShownTurn;
}

const ENDINGS: Partial<Record<Event["type"], string>> = {
  "turn.completed": "completed",
  "turn.failed": "failed",
  "turn.cancelled": "cancelled",
};

function statusOf(events: Event[]): string {
  const last = events.at(-1)?.type ?? "turn.queued";
  if (last === "turn.queued") return "queued";
  const tally = (type: Event["type"]) => events.filter((event) => event.type === type).length;
  return ENDINGS[last] ?? (tally("wait.opened") > tally("wait.resolved") ? "waiting" : "running");
}

function Request({ agentId, threadId, event: { data, at } }: Omit<Props, "turn"> & { event: Event<"turn.queued"> }) {
  const shown = (part: Part, index: number) =>
    part.type === "text" ? (
      <Prose key={index}>{part.text}</Prose>
    ) : (
      <StoredImage
        key={index}
        alt="An image in the message"
        path={path`/v1/agents/${agentId}/threads/${threadId}/images/${part.sha256}`}
      />
    );
  return (
    <div class="request">
      <div class="bubble">{data.call ? <Json value={data.call} /> : data.input.map(shown)}</div>
      <span class="muted small">
        {data.trigger} · <Time at={at} />
      </span>
    </div>
  );
}

function Ending({ event }: { event: Event | undefined }) {
  switch (event?.type) {
    case "turn.completed":
      return event.data.result === undefined ? <Prose>{event.data.output}</Prose> : <Json value={event.data.result} />;
    case "turn.failed":
      return (
        <Notice tone="bad">
          <Plain>{event.data.error.message}</Plain>
        </Notice>
      );
    case "turn.cancelled":
      return (
        <Notice tone="plain">
          <Plain>{`Cancelled by ${event.data.by}: ${event.data.reason}`}</Plain>
        </Notice>
      );
    default:
      return null;
  }
}

function Footer({ agentId, turn: { id, events } }: Omit<Props, "threadId">) {
  const { client, can } = useSession();
  const cancel = useAction(() => client.agent(agentId).turns.cancel(id));
  const [first, last, status] = [events[0], events.at(-1), statusOf(events)];
  const hasEnded = last !== undefined && last.type in ENDINGS;
  const wasAdmitted = first?.type !== "turn.queued" || events.some(({ type }) => type === "turn.started");
  return (
    <footer class="row small">
      <Badge>{status}</Badge>
      {hasEnded && first?.type === "turn.queued" && <span class="muted">in {between(first.at, last.at)}</span>}
      {wasAdmitted && <Opener label="Snapshot">{() => <SnapshotView agentId={agentId} turnId={id} />}</Opener>}
      {hasEnded && <Opener label="Receipt">{() => <ReceiptView agentId={agentId} turnId={id} />}</Opener>}
      {!hasEnded && can("turns") && (
        <button type="button" class="link" disabled={cancel.isBusy} onClick={cancel.run}>
          Cancel
        </button>
      )}
      <Problem error={cancel.error} />
    </footer>
  );
}

export function TurnView({ agentId, threadId, turn }: Props) {
  const { events, draft } = turn;
  const [first] = events;
  // Events never change, so a turn is drawn again only when it has gained or lost some.
  return useMemo(
    () => (
      <article class="turn">
        {first?.type === "turn.queued" && <Request agentId={agentId} threadId={threadId} event={first} />}
        <Timeline agentId={agentId} events={events} />
        <div class="reply">{draft ? <p class="prose draft">{draft}</p> : <Ending event={events.at(-1)} />}</div>
        <Footer agentId={agentId} turn={turn} />
      </article>
    ),
    [first, events.length, draft],
  );
}
