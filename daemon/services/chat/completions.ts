/** Runs a chat completion request as a turn. */

import { newId } from "../../../actors/ids.ts";
import { whenGone } from "../../api/delivery.ts";
import { idempotencyKeyOf } from "../../api/headers.ts";
import { type AgentCall, agentFor } from "../../api/route.ts";
import { ERRORS, unlessMissing, WritError } from "../../errors.ts";
import type { Services } from "../services.ts";
import type { DeltaListener, Deltas } from "../turns/deltas.ts";
import { isSettled } from "../turns/follow.ts";
import type { TurnAddress } from "../turns/history.ts";
import { completionOf, conclusionOf } from "./reply.ts";
import { turnRequestOf } from "./request.ts";
import { type ChatCall, mayRepeat, namedThread, retryGuard } from "./retries.ts";
import { streamCompletion } from "./stream.ts";

/** Starts listening before the turn is posted, because its first words may come before it is on disk. */
function overhear(deltas: Deltas, threadId: string) {
  const early: [turnId: string, text: string][] = [];
  let pass: DeltaListener = (turnId, text) => void early.push([turnId, text]);
  return {
    stop: deltas.watch(threadId, (turnId, text) => pass(turnId, text)),
    listen(wanted: string, listener: (text: string) => void): void {
      pass = (turnId, text) => (turnId === wanted ? listener(text) : undefined);
      for (const [turnId, text] of early.splice(0)) pass(turnId, text);
    },
  };
}

export function createCompletions(services: Services) {
  const { store, control, admission, attachments, turns, follower, history, deltas, log } = services;

  async function post(call: ChatCall, threadId: string) {
    const { caller, agent, address, body, reply } = call;
    const hasThread = namedThread(call) !== undefined;
    const profileHasSchema = (await admission.preview(address.workspaceId, agent.id))?.outputSchema !== undefined;
    const { request, images } = turnRequestOf(body, { hasThread, profileHasSchema });
    const thread = hasThread ? threadId : { id: threadId };
    const posting = { thread, request, ...(await retryGuard(store, call, threadId)) };
    const turn = await attachments.post(turns, caller, agent, posting, images);
    reply.raw.setHeader("x-should-retry", "false");
    await store.flush();
    reply.raw.setHeader("writ-thread", turn.threadId).setHeader("writ-turn", turn.turnId);
    return { turn, isJson: profileHasSchema || request.outputSchema !== undefined };
  }

  const settled = ({ reply }: ChatCall, turn: TurnAddress) => follower.follow(turn, isSettled, whenGone(reply));

  async function whole(call: ChatCall, threadId: string): Promise<object> {
    const { turn: address, isJson } = await post(call, threadId);
    const turn = await settled(call, address);
    const conclusion = conclusionOf(turn, await history.events(address), isJson);
    if (!("error" in conclusion)) return completionOf(turn, call.agent.name, conclusion);
    call.reply.code(conclusion.status);
    return { error: conclusion.error };
  }

  /** Closing the stream is how a chat's stop button works. A caller with an idempotency key means to come back. */
  async function settledOrStopped(call: ChatCall, address: TurnAddress) {
    const turn = await settled(call, address);
    if (call.reply.raw.destroyed && !isSettled(turn) && idempotencyKeyOf(call.request) === undefined) {
      await turns.cancel(call.caller, address, "The chat client closed the stream").catch(unlessMissing);
    }
    return turn;
  }

  async function streamed(call: ChatCall, threadId: string): Promise<void> {
    const { agent, body, reply } = call;
    const arrivedMs = Date.now();
    const { stop, listen } = overhear(deltas, threadId);
    try {
      const { turn: address, isJson } = await post(call, threadId);
      // A request that repeats another may have missed the first deltas, so it gets each reply whole.
      const isRepeat = mayRepeat(call) && Date.parse((await history.stored(address)).createdAt) < arrivedMs;
      // A client that left before its stream opened has timed out, and will try again.
      const hadLeft = reply.raw.destroyed;
      await streamCompletion(services, {
        response: reply.hijack().raw,
        address,
        model: agent.name,
        includeUsage: body.stream_options?.include_usage === true,
        isJson,
        listen: isRepeat ? undefined : (listener) => listen(address.turnId, listener),
        settled: () => (hadLeft ? settled : settledOrStopped)(call, address),
      });
    } catch (error) {
      if (!reply.sent) throw error;
      if (!(error instanceof WritError)) log.error({ err: error }, "A chat stream met a fault");
      const { code, message } = error instanceof WritError ? error : { code: "internal", message: ERRORS.internal[1] };
      if (!reply.raw.headersSent) reply.raw.setHeader("content-type", "text/event-stream");
      reply.raw.end(`data: ${JSON.stringify({ error: { code, message } })}\n\n`);
    } finally {
      stop();
    }
  }

  return async (request: Omit<ChatCall, keyof AgentCall>): Promise<unknown> => {
    const call = { ...request, ...(await agentFor(control, request.caller, request.body.model)) };
    return (call.body.stream ? streamed : whole)(call, namedThread(call) ?? newId("thr"));
  };
}
