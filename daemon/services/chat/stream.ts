/** A turn as a stream of chat completion chunks. */

import type { ServerResponse } from "node:http";
import type { Event } from "../../../actors/events.ts";
import type { Turn } from "../../../actors/records.ts";
import { drained, openEventStream } from "../../api/event-stream.ts";
import { readEvents } from "../../store/journal.ts";
import { keys, seqKey } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import type { TurnAddress } from "../turns/history.ts";
import { createNarrator, type Narrator } from "./narrator.ts";
import { conclusionOf, envelopeOf, standingOf, usageOf } from "./reply.ts";

export interface Streaming {
  response: ServerResponse;
  address: TurnAddress;
  model: string;
  includeUsage: boolean;
  /** A reply may yet be rejected by the output schema, so nothing is sent until the turn has its result. */
  isJson: boolean;
  /** Gives each delta of the turn, those since the request came included. Absent when some were missed. */
  listen?: (listener: (text: string) => void) => void;
  /** Resolves when there is no more to wait for. */
  settled(): Promise<Turn>;
}

/** When the request answered the agent's question, all that came before has been shown already. */
function firstUnseenSeq(events: Event[]): number {
  const answer = events.findLast((event) => event.type === "wait.resolved" && event.data.outcome === "answered");
  return (answer ?? events[0])?.seq ?? 1;
}

async function narrate({ store, history, limits }: Services, streaming: Streaming, narrator: Narrator): Promise<Turn> {
  const { address, response } = streaming;
  let seq = firstUnseenSeq(await history.events(address));
  let [changed, isOver] = [false, false];
  let wake = () => {};
  const notice = () => {
    changed = true;
    wake();
  };
  streaming.listen?.((text) => {
    narrator.hear(text);
    notice();
  });
  const settled = streaming.settled();
  const finish = () => {
    isOver = true;
    notice();
  };
  settled.then(finish, finish);

  for (;;) {
    changed = false;
    const [wasOver, nextKey] = [isOver, keys.events(address) + seqKey(seq)];
    const unwatch = store.watch(nextKey, notice);
    try {
      if ((await store.get(nextKey)) !== undefined) {
        await store.flush();
        const events = await readEvents(store.durable, address, seq);
        for (const event of events) if (event.turnId === address.turnId) narrator.read(event);
        seq += events.length;
      } else if (wasOver) return await settled;
      else if (!changed) {
        narrator.speak();
        await drained(response, limits.streamStallSeconds * 1000);
        if (!changed) await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      unwatch();
    }
  }
}

export async function streamCompletion(services: Services, streaming: Streaming): Promise<void> {
  const { response, address, model, includeUsage, isJson } = streaming;
  const envelope = envelopeOf(await services.history.turn(address), model, "chat.completion.chunk");
  const send = (data: object) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  const chunk = (delta: object, finishReason: string | null = null) => ({
    ...envelope,
    choices: [{ index: 0, delta, logprobs: null, finish_reason: finishReason }],
    ...(includeUsage && { usage: null }),
  });
  openEventStream(response);
  send(chunk({ role: "assistant", content: "" }));

  const narrator = createNarrator((content) => send(chunk({ content })));
  const turn = await (isJson ? streaming.settled() : narrate(services, streaming, narrator));
  const conclusion = conclusionOf(turn, await services.history.events(address), isJson);
  if ("error" in conclusion) send({ error: conclusion.error });
  else {
    if (isJson || turn.status !== "completed") narrator.add(conclusion.content);
    send({ ...chunk({}, conclusion.finishReason), writ: standingOf(turn) });
    if (includeUsage) send({ ...envelope, choices: [], usage: usageOf(turn) });
  }
  response.end("data: [DONE]\n\n");
}
