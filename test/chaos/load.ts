/** Clients that keep the daemon busy, retry as careful clients do, and note all that it acknowledges. */

import { EventEmitter, once } from "node:events";
import { call, type HttpClient } from "../support/daemon.ts";
import { NEEDS_APPROVAL, TELLERS } from "./stage.ts";

const RETRY_MS = 5000;
const CLIENTS = 8;
/** For each turn of a thread, the share of all the calls that it makes. The last only tidies up. */
const THREAD = [0.2, 0.2, 0.2, 0.2, 0.2, 0];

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

/** Sites and roles are limited in number, so each turn takes down those that the one before it asked for. */
function undoing(ref: string, input: string): string[] {
  return [
    ...(input.includes("sites.publish") ? [call("sites.unpublish", { name: ref })] : []),
    ...(input.includes("roles.create") ? [call("roles.delete", { roleId: ref })] : []),
  ];
}

function inputFor(ref: string, share: number): string {
  const pay = (suffix: string, amount: number) => call("bank.pay", { query: { ref: ref + suffix, amount } });
  const others = [
    pay("b", 10),
    pay("c", NEEDS_APPROVAL),
    call("till.pay", { ref: `${ref}d` }),
    call("images.generate", { prompt: `${ref}e` }),
    call("memory.set", { key: "tally", value: ref }),
    call("artifacts.write", { path: "tally", content: ref }),
    call("feeds.publish", { feed: "news", data: ref }),
    call("sites.publish", { name: ref, prefix: "site" }),
    call("roles.create", { name: ref, allow: ["tool:builtin:memory.set"] }),
    call("wait.sleep", { seconds: 0.02 }),
  ];
  return [pay("a", 10), ...others.filter(() => Math.random() < share)].join("\n");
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

  /** Approves what the turn asks, until it has ended or is only sleeping. */
  async function attend(agent: string, id: string): Promise<void> {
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

  async function converse(shares: number[], goesOn: () => boolean): Promise<void> {
    const agent = `/v1/agents/${pick(TELLERS)}`;
    let threadId: string | undefined;
    let undo: string[] = [];
    for (const share of shares) {
      if (!goesOn()) return;
      const ref = `ref${++count}`;
      const input = [inputFor(ref, share), ...undo].join("\n");
      const turn = await insist(
        "POST",
        `${agent}/turns`,
        { input, threadId, metadata: { ref } },
        { "idempotency-key": ref },
      );
      acknowledged.turns.set(ref, turn.id);
      [threadId, undo] = [turn.threadId, undoing(ref, input)];
      if (!stopping && Math.random() < 0.05) await insist("POST", `${agent}/turns/${turn.id}/cancel`);
      await Promise.all([attend(agent, turn.id), Math.random() < 0.3 && storeOrPublish(agent, ref)]);
    }
  }

  const clients = Array.from({ length: CLIENTS }, async () => {
    while (!stopping) await converse(THREAD, () => !stopping);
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
      // Whatever chance left out, every tool runs in peace, so that the audit can tell that none is out of reach.
      await converse([1, 1], () => true);
      return acknowledged;
    },
  };
}
