/**
 * Remembers each MCP call until its result has reached the caller, so that asking again finds the same turn. MCP has no
 * idempotency key, so a call is known by who made it, its tool and its input.
 */

import { fingerprint } from "../../../actors/call-result.ts";
import { newId } from "../../../actors/ids.ts";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { FrozenTool } from "../../../policy/frozen-config.ts";
import type { AgentCall } from "../../api/route.ts";
import type { Caller } from "../../caller.ts";
import { WritError } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import { agentPrefix, threadPrefix } from "../../store/keys.ts";
import { readJson } from "../../store/store.ts";
import type { Services } from "../services.ts";
import type { TurnAddress } from "../turns/history.ts";
import { callThreads } from "./call-threads.ts";

export interface DirectCall extends AgentCall {
  caller: Caller;
  tool: string;
  input: Record<string, unknown>;
  effect: FrozenTool["effect"];
  hasLeft(): boolean;
}

/** One request's hold on a call. */
export interface Claim {
  turn: TurnAddress;
  /** An earlier request started the turn. */
  isRepeat: boolean;
  /** Ends the hold. Once the result has been `collected`, the same input is a new call. */
  release(collected: boolean): Promise<void>;
}

interface Uncollected {
  threadId: string;
  effect: DirectCall["effect"];
}

/** A call for which requests are open at this moment. */
interface Held {
  turn: TurnAddress;
  requests: Set<DirectCall>;
  /** Whether an identical request joins it. Otherwise that is a second call, which happens to be the same. */
  isShared?: Promise<boolean>;
}

const listKey = ({ address, caller, tool, input }: DirectCall) =>
  `${agentPrefix(address)}mcp/${caller.key?.id ?? caller.name}/${fingerprint({ tool, input })}`;

/** Holds the key of the list that names this thread. */
const backlinkKey = (thread: ThreadAddress) => `${threadPrefix(thread)}mcp`;

export function createClaims({ store, turns, follower }: Pick<Services, "store" | "turns" | "follower">) {
  const { asksApproval, isWorthKeeping, turnOn } = callThreads({ store, follower });
  const exclusive = createLocks();
  const held = new Map<string, Held>();

  const read = async (key: string) => (await readJson<Uncollected[]>(store, key)) ?? [];
  const write = (key: string, list: Uncollected[]) => store.stage([[key, list.length ? JSON.stringify(list) : null]]);
  async function forget(key: string, threadId: string): Promise<void> {
    const others = (await read(key)).filter((call) => call.threadId !== threadId);
    write(key, others);
  }

  async function pickUp(agent: AgentAddress, key: string, { threadId, effect }: Uncollected) {
    const open = held.get(threadId);
    if (open && (await (open.isShared ??= asksApproval(open.turn)))) return open;
    // A client that gives up may ask again before its first request has been wound up.
    if (open && ![...open.requests].every((request) => request.hasLeft())) return undefined;
    const turn = open?.turn ?? (await turnOn({ ...agent, threadId }));
    if (turn && (await isWorthKeeping(turn, effect))) {
      return Object.assign(open ?? { turn, requests: new Set<DirectCall>() }, { isShared: Promise.resolve(true) });
    }
    await forget(key, threadId);
    return undefined;
  }

  async function start({ caller, agent, address, tool, input, effect }: DirectCall, key: string): Promise<Held> {
    const threadId = newId("thr");
    // This is staged ahead of the turn, so no crash can leave a call that ran and cannot be found.
    write(key, [...(await read(key)), { threadId, effect }]);
    try {
      const turn = await turns.post(caller, agent, {
        thread: { id: threadId },
        request: { trigger: "mcp", input: [], call: { tool, input } },
        rider: [[backlinkKey({ ...address, threadId }), key]],
      });
      return { turn, requests: new Set() };
    } catch (error) {
      // Only a refusal is sure to have left no turn.
      if (error instanceof WritError) await forget(key, threadId);
      throw error;
    }
  }

  function hold(call: DirectCall, key: string, open: Held, isRepeat: boolean): Claim {
    const { turn } = open;
    const { caller, effect } = call;
    open.requests.add(call);
    held.set(turn.threadId, open);
    const release = (collected: boolean) =>
      exclusive(key, async () => {
        open.requests.delete(call);
        if (open.requests.size === 0) held.delete(turn.threadId);
        if (!collected && (await isWorthKeeping(turn, effect))) return;
        await forget(key, turn.threadId);
        // Stopping anything but a read would leave its effect in doubt.
        if (!collected && effect === "read") await turns.cancel(caller, turn, "The MCP client stopped waiting");
      });
    return { turn, isRepeat, release };
  }

  return {
    /** Finds the turn that this request repeats, or else starts one. */
    claim(call: DirectCall): Promise<Claim> {
      const key = listKey(call);
      return exclusive(key, async () => {
        for (const uncollected of await read(key)) {
          const earlier = await pickUp(call.address, key, uncollected);
          if (earlier) return hold(call, key, earlier, true);
        }
        return hold(call, key, await start(call, key), false);
      });
    },

    async erase(thread: ThreadAddress): Promise<void> {
      const key = await store.get(backlinkKey(thread));
      if (key !== undefined) await exclusive(key, () => forget(key, thread.threadId));
    },
  };
}
export type Claims = ReturnType<typeof createClaims>;
