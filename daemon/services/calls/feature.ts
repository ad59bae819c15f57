import type { Event } from "../../../actors/events.ts";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { Feature } from "../../feature.ts";
import { callKey } from "../../store/call-index.ts";
import { keys } from "../../store/keys.ts";
import { pages, type Store, type Write } from "../../store/store.ts";
import type { Services } from "../services.ts";
import { callRoutes } from "./routes.ts";

async function unindexThread(store: Store, address: ThreadAddress): Promise<void> {
  for await (const page of pages(store, { prefix: keys.events(address) })) {
    const events = page.map(([, value]): Event => JSON.parse(value));
    store.stage(
      events.flatMap((event): Write[] => (event.type === "tool.called" ? [[callKey(address, event), null]] : [])),
    );
  }
}

/** It goes by the turns, since a thread whose own erasure has yet to finish is no longer listed. */
async function unindexAgent(store: Store, agent: AgentAddress): Promise<void> {
  const threadIds = new Set<string>();
  for await (const page of pages(store, { prefix: keys.turnThreads(agent) })) {
    for (const [, threadId] of page) threadIds.add(threadId);
  }
  for (const threadId of threadIds) await unindexThread(store, { ...agent, threadId });
}

export function callsFeature(services: Services): Feature {
  const { store } = services;
  return {
    routes: callRoutes(services),
    eraser: { thread: (address) => unindexThread(store, address), agent: (address) => unindexAgent(store, address) },
  };
}
