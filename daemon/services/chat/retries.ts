/** Tells a request that repeats an earlier one, so that both get the same turn. */

import { newId } from "../../../actors/ids.ts";
import { canonicalJson, sha256 } from "../../../policy/canonical-json.ts";
import { whenOver } from "../../api/delivery.ts";
import { idempotencyKeyOf } from "../../api/headers.ts";
import { type AgentCall, type Call } from "../../api/route.ts";
import { invalid } from "../../errors.ts";
import { agentPrefix, keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import type { Posting } from "../turns/turns.ts";
import { type ChatRequest } from "./request.ts";

export type ChatCall = Call<undefined, typeof ChatRequest> & AgentCall;

export function namedThread({ request }: ChatCall): string | undefined {
  const threadId = request.headers["writ-thread"]?.toString();
  if (threadId !== undefined && !/^\w+$/.test(threadId)) throw invalid("Writ-Thread", "must be a thread's id");
  return threadId;
}

const retriesOf = ({ request }: ChatCall) => request.headers["x-stainless-retry-count"];
export const mayRepeat = (call: ChatCall) =>
  idempotencyKeyOf(call.request) !== undefined || Number(retriesOf(call)) > 0;

/**
 * OpenAI's clients send a request again by themselves after a time-out or a lost connection, with no idempotency key
 * but with a count of their retries. So a request has a key made for it, which is kept until its reply has left.
 */
export async function retryGuard(
  store: Store,
  call: ChatCall,
  threadId: string,
): Promise<Pick<Posting, "idempotencyKey" | "rider">> {
  const { caller, address, body, request, reply } = call;
  const idempotencyKey = idempotencyKeyOf(request);
  if (idempotencyKey !== undefined || retriesOf(call) === undefined) return { idempotencyKey };
  const digest = sha256(canonicalJson([caller.key?.id, namedThread(call), body]), "base64url");
  const key = `${agentPrefix(address)}chat/${digest}`;
  const earlier = mayRepeat(call) ? await store.get(key) : undefined;
  const attempt = earlier ?? newId("chat");
  whenOver(reply.raw, (delivered) => {
    // A post that met a 503 may have landed all the same.
    if (delivered && reply.statusCode !== 503) store.stage([[key, null]]);
  });
  const link = keys.links({ ...address, threadId }) + key;
  return {
    idempotencyKey: attempt,
    rider: [
      [key, attempt],
      [link, ""],
    ],
  };
}
