/** Clients that keep the daemon busy, retry as careful clients do, and note all that it acknowledges. */

import { EventEmitter, once } from "node:events";
import { call, type HttpClient } from "../support/daemon.ts";
import { NEEDS_APPROVAL, TELLERS } from "./stage.ts";

const RETRY_MS = 5000;
const CLIENTS = 8;
const TURNS_PER_THREAD = 6;

export interface Acknowledged {
  /** The id of each turn, by the reference in its metadata. */
  turns: Map<string, string>;
  /** The data of each feed message. */
  messages: string[];
  /** Paths whose content must hold their last segment. */
  stored: string[];
  /** Replies that were neither a success nor a 503. */
  surprises: string[];
}

const pick = <Item>(items: Item[]) => items[Math.floor(Math.random() * items.length)];

function inputFor(ref: string): string {
  const pay = (suffix: string, amount: number) => call("bank.pay", { query: { ref: ref + suffix, amount } });
  const others = [
    pay("b", 10),
    pay("c", NEEDS_APPROVAL),
    call("memory.set", { key: "tally", value: ref }),
    call("artifacts.write", { path: "tally", content: ref }),
    call("feeds.publish", { feed: "news", data: ref }),
    call("wait.sleep", { seconds: 0.02 }),
  ];
  return [pay("a", 10), ...others.filter(() => Math.random() < 0.25)].join("\n");
}

export function startLoad(api: HttpClient) {
  const acknowledged: Acknowledged = { turns: new Map(), messages: [], stored: [], surprises: [] };
  const news = new EventEmitter().setMaxListeners(0);
  let [count, restarts, stopping] = [0, 0, false];

  /** A request that gets no answer, or a 503, is sent again after the next restart or a pause. */
  async function insist(method: string, path: string, body?: unknown, headers?: Record<string, string>) {
    for (;;) {
      const before = restarts;
      const reply = await api.send(method, path, body, headers).catch(() => undefined);
      if (reply && reply.status !== 503) {
        const isFine = reply.status < 300 || reply.body.error?.code === "wait_closed";
        if (!isFine) acknowledged.surprises.push(`${method} ${path} answered ${reply.text}`);
        return reply.body;
      }
      if (reply) news.emit("unavailable", reply.body.error);
      if (restarts === before) await once(news, "restart", { signal: AbortSignal.timeout(RETRY_MS) }).catch(() => {});
    }
  }

  /** Approves what the turn asks, or now and then cancels it, until it has ended or is only sleeping. */
  async function attend(agent: string, id: string): Promise<void> {
    if (Math.random() < 0.05) await insist("POST", `${agent}/turns/${id}/cancel`);
    for (let asking = true; asking; ) {
      const { waits = [], blockedBy } = await insist("GET", `${agent}/turns/${id}?wait=true`);
      const approvals = waits.filter(({ kind }: any) => kind === "approval");
      for (const wait of approvals) await insist("POST", `${agent}/waits/${wait.id}/resolve`, { decision: "approve" });
      asking = approvals.length > 0 || blockedBy !== undefined;
    }
  }

  async function storeOrPublish(agent: string, ref: string): Promise<void> {
    const what = pick(["memory", "artifacts", "feed"]);
    if (what === "feed") {
      await insist("POST", "/v1/feeds/news/messages", { data: `api-${ref}` }, { "idempotency-key": ref });
      acknowledged.messages.push(`api-${ref}`);
    } else {
      await insist("PUT", `${agent}/${what}/${ref}`, { value: ref });
      acknowledged.stored.push(`${agent}/${what}/${ref}`);
    }
  }

  async function converse(): Promise<void> {
    const agent = `/v1/agents/${pick(TELLERS)}`;
    let threadId: string | undefined;
    for (let turns = 0; turns < TURNS_PER_THREAD && !stopping; turns++) {
      const ref = `ref${++count}`;
      const body = { input: inputFor(ref), threadId, metadata: { ref } };
      const turn = await insist("POST", `${agent}/turns`, body, { "idempotency-key": ref });
      acknowledged.turns.set(ref, turn.id);
      threadId = turn.threadId;
      await Promise.all([attend(agent, turn.id), Math.random() < 0.3 && storeOrPublish(agent, ref)]);
    }
  }

  const clients = Array.from({ length: CLIENTS }, async () => {
    while (!stopping) await converse();
  });

  return {
    /** Gives the next error that comes with a 503. */
    nextRefusal: async () => (await once(news, "unavailable"))[0],
    restarted(): void {
      restarts++;
      news.emit("restart");
    },
    /** Lets each client finish what it has begun, which needs a daemon that is serving. */
    async stop(): Promise<Acknowledged> {
      stopping = true;
      await Promise.all(clients);
      return acknowledged;
    },
  };
}
