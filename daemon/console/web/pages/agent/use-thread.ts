/** The end of a thread, kept up to date. It holds a window of events, so a thread's length costs nothing. */

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Event } from "../../../../../actors/events.ts";
import type { Delta } from "../../../../client/follow.ts";
import { useSession } from "../../session.ts";

const PAGE_EVENTS = 200;
/** While the reader follows the end, what has scrolled this far away is dropped. */
const FOLLOWED_EVENTS = 600;
/** What arrives within this time is drawn together. */
const GATHER_MS = 30;

export interface ShownTurn {
  id: string;
  /** Those within the window, which may have begun after the turn did. */
  events: Event[];
  /** The reply that the model is writing. */
  draft: string;
}

interface Window {
  events: Event[];
  draft?: Draft;
}

interface Draft {
  turnId: string;
  text: string;
  /** How long the reply is so far, with whatever was written while nobody here was listening. */
  length: number;
}

/** An ellipsis stands for what was missed, until the whole reply arrives. */
function continued(draft: Draft | undefined, { turnId, data: { text, offset } }: Delta): Draft {
  const sofar = draft?.turnId === turnId && offset > 0 ? draft : { text: "", length: 0 };
  return { turnId, text: sofar.text + (offset > sofar.length ? "… " : "") + text, length: offset + text.length };
}

function extended({ events, draft }: Window, arrived: (Event | Delta)[], keep: number): Window {
  const added: Event[] = [];
  for (const item of arrived) {
    if (item.type === "delta") draft = continued(draft, item);
    else added.push(item);
    if (item.type !== "delta" && draft?.turnId === item.turnId) draft = undefined;
  }
  return { events: added.length > 0 ? [...events, ...added].slice(-keep) : events, draft };
}

/** A turn may be queued in the midst of another's events. Ids sort by time. */
function byTurn(events: Event[]): [string, Event[]][] {
  const turns = new Map<string, Event[]>();
  for (const event of events) {
    if (!turns.has(event.turnId)) turns.set(event.turnId, []);
    turns.get(event.turnId)?.push(event);
  }
  return [...turns].sort(([left], [right]) => (left < right ? -1 : 1));
}

export function useThread(agentId: string, threadId: string) {
  const { threads } = useSession().client.agent(agentId);
  const [{ events, draft }, setWindow] = useState<Window>({ events: [] });
  const [link, setLink] = useState<{ isLost?: boolean; error?: unknown }>({});
  const [attempt, setAttempt] = useState(0);
  const isFollowing = useRef(true);

  async function follow(signal: AbortSignal): Promise<void> {
    const { data: latest } = await threads.events(threadId).page({ order: "desc", limit: PAGE_EVENTS });
    setWindow({ events: latest.toReversed() });
    const arrived: (Event | Delta)[] = [];
    const draw = (batch = arrived.splice(0)) =>
      setWindow((shown) => extended(shown, batch, isFollowing.current ? FOLLOWED_EVENTS : Infinity));
    const watchers = { onOpen: () => setLink({}), onLost: () => setLink({ isLost: true }) };
    for await (const item of threads.follow(threadId, { after: latest[0]?.seq, signal, ...watchers })) {
      if (arrived.push(item) === 1) setTimeout(() => draw(), GATHER_MS);
    }
  }

  useEffect(() => {
    const stop = new AbortController();
    follow(stop.signal).catch((error: unknown) => stop.signal.aborted || setLink({ error }));
    return () => stop.abort();
  }, [attempt]);

  const firstSeq = events[0]?.seq;
  const turns = useMemo(() => byTurn(events), [events]);
  return {
    ...link,
    firstSeq,
    isFollowing,
    turns: turns.map(([id, own]): ShownTurn => ({ id, events: own, draft: draft?.turnId === id ? draft.text : "" })),
    retry: () => setAttempt(attempt + 1),

    async loadEarlier(): Promise<void> {
      const before = (firstSeq ?? 1) - 1;
      const earlier: Event[] = [];
      isFollowing.current = false;
      // A page of large events may end early, so this reads on until it meets the window.
      const query = { after: Math.max(0, before - PAGE_EVENTS), limit: Math.min(before, PAGE_EVENTS) };
      for await (const event of threads.events(threadId).each(query)) {
        if (earlier.push(event) === query.limit) break;
      }
      setWindow((shown) =>
        shown.events[0]?.seq === firstSeq ? { ...shown, events: [...earlier, ...shown.events] } : shown,
      );
    },
  };
}
