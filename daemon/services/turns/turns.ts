/** Starts and cancels turns. */

import type { Post, Refusal } from "../../../actors/commands.ts";
import type { Author, TurnRequest } from "../../../actors/events.ts";
import { newId } from "../../../actors/ids.ts";
import type { AgentAddress } from "../../../actors/ports.ts";
import type { StoredThread } from "../../../actors/records.ts";
import { STARTS_PER_ROUND } from "../../../actors/slots.ts";
import { sha256 } from "../../../policy/canonical-json.ts";
import type { Caller } from "../../caller.ts";
import type { Admission } from "../../control/admission.ts";
import type { Agent } from "../../control/kinds/agents.ts";
import { WritError } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import { readPosted } from "../../store/journal.ts";
import { keys } from "../../store/keys.ts";
import type { Store, Write } from "../../store/store.ts";
import { checkKeyText } from "../../validation.ts";
import type { Workers } from "../../workers.ts";
import type { Backlog } from "./backlog.ts";
import type { History, TurnAddress } from "./history.ts";

export type ThreadSeed = Pick<StoredThread, "subject" | "attributes"> & { id?: string };

export interface Posting {
  /** An existing thread's id, or what a new one starts with. */
  thread: string | ThreadSeed;
  request: TurnRequest;
  idempotencyKey?: string;
  /** The id that the turn is to have, for a rider that must name it. */
  turnId?: string;
  /** Writes that land with the turn, or not at all. */
  rider?: Write[];
}

/** The id of a caller's key, if that key may reach only the threads that it made. */
export const confinement = ({ key }: Caller) => (key?.agentId === undefined ? undefined : key.id);

export const authorOf = ({ name }: Caller, by = name): Author => ({ by, caller: name });

export function newThread(
  caller: Caller,
  agentId: string,
  { id = newId("thr"), subject, attributes }: ThreadSeed,
): StoredThread {
  if (subject !== undefined) checkKeyText("subject", subject);
  return { id, agentId, subject, attributes, createdAt: new Date().toISOString(), keyId: confinement(caller) };
}

export function unlessRefused<Result>(result: Result | Refusal): Result {
  if (typeof result !== "object" || result === null || !("refused" in result)) return result;
  throw new WritError(result.refused, result.message);
}

interface Needs {
  store: Store;
  workers: Workers;
  admission: Admission;
  backlog: Backlog;
  history: History;
}

/** A new thread's turn that has few others ahead of it should begin at once, so its snapshot goes with it. */
function deliver({ workers, admission, backlog }: Needs, command: Post) {
  const { address, turnId, request, newThread } = command;
  return workers.ask(address.agentId, async (worker, again) => {
    if (newThread && backlog.sizeOf(address.agentId) <= STARTS_PER_ROUND) {
      const { subject, attributes } = newThread;
      const jws = await admission.admitAhead({ turnId, trigger: request.trigger, subject, attributes, ...address });
      if (jws !== undefined) worker.tell("offerSnapshot", turnId, jws);
    }
    return worker.call("post", command, again);
  });
}

export function createTurns(needs: Needs) {
  const { store, workers, backlog, history } = needs;
  const exclusive = createLocks();
  let refusal: WritError | undefined;

  async function send(caller: Caller, agent: Agent, posting: Posting, onceKey?: string) {
    const { thread, request, rider = [], turnId = newId("turn") } = posting;
    if (refusal) throw refusal;
    const fresh = typeof thread === "string" ? undefined : newThread(caller, agent.id, thread);
    const address = { workspaceId: caller.workspaceId, agentId: agent.id, threadId: fresh?.id ?? (thread as string) };
    if (!fresh && confinement(caller)) await history.thread(address, confinement(caller));
    const once: Write[] = onceKey
      ? [
          [onceKey, `${address.threadId}/${turnId}`],
          [keys.links(address) + onceKey, ""],
        ]
      : [];
    const command = {
      address,
      newThread: fresh,
      turnId,
      request,
      author: authorOf(caller),
      budget: agent.budget,
      rider: [...rider, ...once],
    };
    const posted = await backlog.holdingPlace(agent.id, () => deliver(needs, command));
    return { turnId: unlessRefused(posted).turnId, ...address };
  }

  async function earlier(agent: AgentAddress, onceKey: string): Promise<TurnAddress | undefined> {
    const [threadId, postId] = (await store.get(onceKey))?.split("/") ?? [];
    if (threadId === undefined || postId === undefined) return undefined;
    const turnId = await readPosted(store, { ...agent, threadId }, postId);
    return turnId === undefined ? undefined : { ...agent, threadId, turnId };
  }

  return {
    /** The turn is staged, and not yet on disk: flush the store or follow the turn before telling anyone of it. */
    async post(caller: Caller, agent: Agent, posting: Posting): Promise<TurnAddress> {
      if (posting.idempotencyKey === undefined) return send(caller, agent, posting);
      const address = { workspaceId: caller.workspaceId, agentId: agent.id };
      const onceKey =
        keys.idempotency(address) + sha256(`${confinement(caller) ?? ""}/${posting.idempotencyKey}`, "base64url");
      return exclusive(onceKey, async () => (await earlier(address, onceKey)) ?? send(caller, agent, posting, onceKey));
    },

    /** Does nothing to a turn that has ended. */
    async cancel(caller: Caller, { turnId, ...address }: TurnAddress, reason = "Cancelled by request"): Promise<void> {
      const why = { ...authorOf(caller), reason };
      unlessRefused(await workers.ask(address.agentId, (worker) => worker.call("stop", address, turnId, why)));
      await store.flush();
    },

    /** From now on, every post fails with this error. */
    refuseAll: (error: WritError) => void (refusal ??= error),
  };
}
export type Turns = ReturnType<typeof createTurns>;
