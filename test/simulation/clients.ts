/** People and programs that use the daemon at random, and remember what it told them. */

import assert from "node:assert/strict";
import { operatorOf } from "../../daemon/caller.ts";
import { WritError } from "../../daemon/errors.ts";
import { addressIn, keys } from "../../daemon/store/keys.ts";
import type { Platter } from "./disk.ts";
import type { Machine } from "./machine.ts";
import type { Random, Timeline } from "./timeline.ts";
import { WORKSPACE } from "./workspace.ts";
import type { World } from "./world.ts";

/** An error's code, or the reply. `unavailable` leaves it open whether the request was carried out. */
export type Told = { reply: any } | { refused: string };

export interface Memories {
  /** By the text of the message. */
  posts: Map<string, Told>;
  /** By the name of the one who answered. */
  answers: Map<string, Told>;
  /** By their data. */
  messages: Map<string, Told>;
  /** By their input: schedules that fire once. */
  alarms: Map<string, Told>;
  /** A thread's or an agent's id, or a subject's name. */
  deletions: { kind: string; name: string; told: Told }[];
  /** Turns as they were shown once they had ended. */
  endings: any[];
}

interface Needs {
  timeline: Timeline;
  random: Random;
  machine: Machine;
  platter: Platter;
  world: World;
}

const { workspaceId, agents, free, maker } = WORKSPACE;
const operator = operatorOf(workspaceId);

export function createClients({ timeline, random, machine, platter, world }: Needs) {
  const memories: Memories = {
    posts: new Map(),
    answers: new Map(),
    messages: new Map(),
    alarms: new Map(),
    deletions: [],
    endings: [],
  };
  const turns: any[] = [];
  const suspending = new Set<string>();
  let count = 0;

  const tell = (ask: Parameters<Machine["request"]>[0]): Promise<Told> =>
    machine.request(ask).then(
      (reply) => ({ reply }),
      (error) => (error instanceof WritError ? { refused: error.code } : Promise.reject(error)),
    );
  const send = (line: string, params: Record<string, string>, body?: object, headers?: object) =>
    tell((daemon) => daemon.call(workspaceId, line.replace(" ", " /v1/agents/:agentId"), params, body, headers));

  async function insist(attempt: () => Promise<Told>): Promise<Told> {
    for (;;) {
      const told = await attempt();
      if (!("refused" in told) || told.refused !== "unavailable") return told;
      await timeline.sleep(20, "world");
    }
  }

  async function post() {
    const earlier = random.chance(0.6) ? random.pick(turns) : undefined;
    const agentId = earlier?.agentId ?? random.pick([free, maker, ...agents]).id;
    const input = `message ${++count}`;
    const subject = earlier ? earlier.subject : random.chance(0.3) ? `customer-${count}-` : undefined;
    const body = earlier ? { input, threadId: earlier.threadId } : { input, thread: { subject } };
    const told = random.chance(0.7)
      ? await insist(() => send("POST /turns", { agentId }, body, { "idempotency-key": input }))
      : await send("POST /turns", { agentId }, body);
    memories.posts.set(input, told);
    if ("reply" in told) turns.push({ ...told.reply, subject });
  }

  async function cancel() {
    const turn = random.pick(turns.slice(-3));
    const told = turn && (await send("POST /turns/:id/cancel", { agentId: turn.agentId, id: turn.id }));
    if (told && "reply" in told) memories.endings.push(told.reply);
  }

  async function answer() {
    const [id, address] = random.pick(platter.range({ prefix: keys.inbox(workspaceId) })) ?? [];
    if (id === undefined) return;
    const { kind, agentId } = JSON.parse(platter.get(keys.waits(addressIn(address)) + id)!);
    const attempt = async () => {
      const by = `person ${++count}`;
      const body = kind === "approval" ? { decision: random.pick(["approve", "approve", "deny"]) } : { result: by };
      memories.answers.set(by, await send("POST /waits/:id/resolve", { agentId, id }, { ...body, by }));
    };
    await Promise.all([attempt(), random.chance(0.3) && attempt()]);
  }

  async function suspend() {
    const { id } = random.pick(agents);
    if (suspending.has(id)) return;
    suspending.add(id);
    if ("reply" in (await tell(({ services }) => services.standing.suspend(operator, id)))) {
      world.suspended.add(id);
      const unfinished = platter.range({ prefix: `${keys.work}${workspaceId}/${id}/` });
      assert.deepEqual(unfinished, [], "A suspension was acknowledged before its turns had ended");
    }
    await timeline.sleep(random.latency(100), "world");
    world.suspended.delete(id);
    await insist(() => tell(({ services }) => services.standing.resume(operator, id)));
    suspending.delete(id);
  }

  async function publish() {
    const data = `news ${++count}`;
    const headers = { "idempotency-key": data };
    const attempt = () =>
      tell((daemon) => daemon.call(workspaceId, "POST /v1/feeds/:id/messages", { id: "news" }, { data }, headers));
    memories.messages.set(data, await insist(attempt));
  }

  async function schedule() {
    const [agentId, name] = [free.id, `schedule-${++count}`];
    if (random.chance(0.7)) {
      const at = new Date(timeline.now() + random.latency(200)).toISOString();
      return memories.alarms.set(name, await send("POST /schedules", { agentId }, { name, input: name, at }));
    }
    await send("POST /schedules", { agentId }, { name, input: name, everySeconds: 1 });
    await timeline.sleep(random.below(4000), "world");
    return insist(() => send("DELETE /schedules/:id", { agentId, id: name }));
  }

  /** It is not asked for again, so a deletion that a crash cuts short has to finish by itself. */
  async function erase() {
    const { agentId, threadId, subject } = random.pick(turns.slice(-3)) ?? {};
    if (threadId === undefined) return;
    const deleteAgent = () => tell((daemon) => daemon.call(workspaceId, "DELETE /v1/agents/:id", { id: agentId }));
    const ways = {
      thread: [threadId, () => send("DELETE /threads/:id", { agentId, id: threadId })],
      subject: [subject, () => send("DELETE /subjects/:subject", { agentId, subject })],
      agent: [agentId, deleteAgent],
    };
    // The agent with the subscription and the schedules stays, since their rules count on it.
    const kind =
      agentId !== free.id && random.chance(0.35) ? "agent" : subject && random.chance(0.8) ? "subject" : "thread";
    const [name, attempt] = ways[kind];
    const told: Told = await attempt();
    memories.deletions.push({ kind, name, told });
    if ("reply" in told) world.deleted.add(kind === "agent" ? agentId : threadId);
  }

  const weights = new Map<() => Promise<unknown>, number>([
    [post, 10],
    [answer, 10],
    [cancel, 3],
    [suspend, 1],
    [publish, 2],
    [schedule, 1],
    [erase, 3],
  ]);
  const actions = [...weights].flatMap(([action, weight]) => Array.from({ length: weight }, () => action));
  return { memories, act: () => random.pick(actions)() };
}
