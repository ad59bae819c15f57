import Type from "typebox";
import { type StoredThread, Thread } from "../../../actors/records.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { type AgentCall, agentRoutes, type Call, type Route } from "../../api/route.ts";
import { ThreadFacts } from "../../control/permissions.ts";
import { unlessMissing } from "../../errors.ts";
import { threadWrites } from "../../store/journal.ts";
import { keys } from "../../store/keys.ts";
import { visible } from "../../store/own-index.ts";
import { commit } from "../../store/store.ts";
import { checkKeyText } from "../../validation.ts";
import type { Services } from "../services.ts";
import { type History, threadView } from "../turns/history.ts";
import { confinement, newThread } from "../turns/turns.ts";

export const reading = { method: "GET", access: ["read", "turns"], agentKeys: true } satisfies Partial<Route>;

export async function findThread(history: History, call: AgentCall & Pick<Call, "param" | "caller">) {
  const address = { ...call.address, threadId: call.param("id") };
  return { address, thread: await history.thread(address, confinement(call.caller)) };
}

export function threadRoutes({ store, control, history, erasure }: Services): Route[] {
  const agentRoute = agentRoutes(control);

  return [
    agentRoute({
      method: "POST",
      path: "/threads",
      summary: "Create a thread, perhaps for one subject",
      access: ["turns"],
      agentKeys: true,
      body: ThreadFacts,
      reply: Thread,
      status: 201,
      async handle({ caller, address, body }) {
        const thread = newThread(caller, address.agentId, body);
        await commit(store, threadWrites({ ...address, threadId: thread.id }, thread));
        return threadView(thread);
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads",
      summary: "List the agent's threads, newest first",
      query: queryOf({ ...PageQuery.properties, subject: Type.Optional(Type.String()) }),
      reply: PageOf(Thread),
      handle({ caller, address, query }) {
        const keyId = confinement(caller);
        const bySubject =
          query.subject === undefined
            ? undefined
            : visible.subjectThreads({ ...address, subject: query.subject }, keyId);
        const prefix = bySubject ?? (keyId === undefined ? keys.threads(address) : keys.keyThreads(address, keyId));
        return pageOf(store.durable, { prefix, reverse: true }, query, ([threadId, value]) =>
          value
            ? threadView(JSON.parse(value) as StoredThread)
            : history.thread({ ...address, threadId }, keyId).then(threadView, unlessMissing),
        );
      },
    }),
    agentRoute({
      ...reading,
      path: "/threads/:id",
      summary: "Read a thread",
      reply: Thread,
      handle: async (call) => threadView((await findThread(history, call)).thread),
    }),
    agentRoute({
      method: "DELETE",
      path: "/threads/:id",
      summary: "Cancel a thread's turns, and delete it with all that it holds",
      access: ["configure"],
      handle: async (call) => erasure.thread((await findThread(history, call)).address),
    }),
    agentRoute({
      method: "DELETE",
      path: "/subjects/:subject",
      summary: "Erase all that the agent holds for a subject",
      access: ["configure"],
      async handle({ address, param }) {
        checkKeyText("subject", param("subject"));
        await erasure.subject({ ...address, subject: param("subject") });
      },
    }),
  ];
}
