/** Reads what threads and turns have committed. It sees only what is on disk. */

import type { Event } from "../../../actors/events.ts";
import type { AgentAddress, ThreadAddress } from "../../../actors/ports.ts";
import type { StoredThread, StoredTurn, Thread, Turn } from "../../../actors/records.ts";
import { hasEnded } from "../../../actors/turn-status.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import { unverifiedClaims } from "../../../policy/jws.ts";
import { notFound, WritError } from "../../errors.ts";
import { readEvents } from "../../store/journal.ts";
import { keys } from "../../store/keys.ts";
import { readJson, type Store } from "../../store/store.ts";

export interface TurnAddress extends ThreadAddress {
  turnId: string;
}

export function threadView({ id, agentId, subject, attributes, createdAt }: StoredThread): Thread {
  return { id, agentId, subject, attributes, createdAt };
}

export function createHistory(store: Store) {
  const disk = store.durable;

  /** With `keyId`, a thread that another caller made does not exist. */
  async function thread(address: ThreadAddress, keyId?: string): Promise<StoredThread> {
    const found = await readJson<StoredThread>(disk, keys.threads(address) + address.threadId);
    if (found === undefined || (keyId !== undefined && found.keyId !== keyId))
      throw notFound("thread", address.threadId);
    return found;
  }

  const findTurn = (address: ThreadAddress, turnId: string) => readJson<StoredTurn>(disk, keys.turns(address) + turnId);

  async function stored(address: TurnAddress): Promise<StoredTurn> {
    const turn = await findTurn(address, address.turnId);
    if (turn === undefined) throw notFound("turn", address.turnId);
    return turn;
  }

  async function view(address: ThreadAddress, { span, seal: _seal, ...turn }: StoredTurn): Promise<Turn> {
    if (turn.status !== "queued") return turn;
    const { activeTurnId } = await thread(address);
    const active = activeTurnId === undefined ? undefined : await findTurn(address, activeTurnId);
    // The thread is read after the turn, so its active one may by now be this very turn, or a later one.
    const blocked = active?.status === "waiting" && active.span.queued < span.queued;
    return blocked ? { ...turn, blockedBy: active.waits.map(({ id }) => id) } : turn;
  }

  async function events(address: TurnAddress, turn: StoredTurn): Promise<Event[]> {
    const { queued, first, last } = turn.span;
    const opening = await readEvents(disk, address, queued, queued);
    const rest = first === undefined ? [] : await readEvents(disk, address, first, hasEnded(turn) ? last : undefined);
    return [...opening, ...rest.filter(({ turnId }) => turnId === turn.id)];
  }

  async function snapshot(address: TurnAddress, { span }: StoredTurn) {
    const [event] = span.first === undefined ? [] : await readEvents(disk, address, span.first, span.first);
    if (event?.type !== "turn.started") return null;
    const jws = event.data.snapshot;
    const key = keys.configs(address.workspaceId) + String(unverifiedClaims(jws)?.configSha256);
    return { jws, config: (await readJson<FrozenConfig>(disk, key)) as FrozenConfig };
  }

  return {
    thread,
    stored,
    view,
    turn: async (address: TurnAddress) => view(address, await stored(address)),
    events: async (address: TurnAddress) => events(address, await stored(address)),

    /** Finds a turn's thread. With `keyId`, only among those that the key made. */
    async locate(agent: AgentAddress, turnId: string, keyId?: string): Promise<TurnAddress> {
      const threadId = await disk.get(keys.turnThreads(agent) + turnId);
      const owned = keyId === undefined || (await disk.get(keys.keyThreads(agent, keyId) + threadId)) !== undefined;
      if (threadId === undefined || !owned) throw notFound("turn", turnId);
      return { ...agent, threadId, turnId };
    },

    async snapshot(address: TurnAddress) {
      const found = await snapshot(address, await stored(address));
      if (found === null) throw new WritError("conflict", "The turn has not been admitted, so it has no snapshot.");
      return found;
    },

    async receipt(address: TurnAddress) {
      const turn = await stored(address);
      if (turn.seal === undefined)
        throw new WritError("conflict", `The turn is ${turn.status}. It has a receipt once it ends.`);
      return { snapshot: await snapshot(address, turn), events: await events(address, turn), seal: turn.seal };
    },
  };
}
export type History = ReturnType<typeof createHistory>;
