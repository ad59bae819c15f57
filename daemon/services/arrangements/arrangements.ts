/** Makes, changes and removes the arrangements of one kind, for the API and for an agent's own tools. */

import type { AgentAddress } from "../../../actors/ports.ts";
import type { Caller } from "../../caller.ts";
import { agents } from "../../control/kinds/agents.ts";
import { asFields } from "../../control/save.ts";
import { notFound, WritError } from "../../errors.ts";
import type { BuiltinCall } from "../../gateways/action/builtin.ts";
import { createLocks } from "../../locks.ts";
import { pages, type Store, type Write } from "../../store/store.ts";
import type { Eraser } from "../threads/erasure.ts";
import {
  type Arrangement,
  type ArrangementKind,
  arrangementKeys,
  arrangementView,
  changeWrites,
  findArrangement,
  type MakingCall,
  nextForm,
  readArrangement,
  SELF,
  type Setting,
} from "./arrangement.ts";
import { loggedWrites } from "./change-log.ts";
import { createStarter, type StarterNeeds } from "./starter.ts";

const LIMIT_NAMES = { schedules: "ownSchedules", subscriptions: "ownSubscriptions" };

export interface ArrangementNeeds extends StarterNeeds {
  store: Store;
}

/** Changes are staged, and not yet on disk: flush the store before telling anyone of one. */
export function createArrangements<Body, Fields>(kind: ArrangementKind<Body, Fields>, needs: ArrangementNeeds) {
  type Stored = Arrangement & Fields;
  type Edit = Parameters<typeof nextForm<Body, Fields>>[1];
  const { store, control, now } = needs;
  const exclusive = createLocks();
  const starter = createStarter(needs);
  const read = (agent: AgentAddress, id: string) => readArrangement(kind, store, agent, id);

  const inWorkspace = <Result>({ workspaceId, agentId }: AgentAddress, work: (setting: Setting) => Promise<Result>) =>
    control.consistently(workspaceId, (records) =>
      work({ store, records, agent: { workspaceId, agentId }, nowMs: now() }),
    );

  async function formOf(setting: Setting, edit: Edit): Promise<Stored> {
    await setting.records.get(agents, setting.agent.agentId);
    return nextForm(kind, edit, setting);
  }

  async function put(caller: Caller, setting: Setting, edit: Edit): Promise<Stored> {
    const after = await formOf(setting, edit);
    store.stage(await loggedWrites(kind, { before: edit.previous, after }, setting, caller));
    return after;
  }

  /** For whoever already holds the arrangement's lock. */
  const discard = (agent: AgentAddress, id: string, alongside: Write[] = []) =>
    inWorkspace(agent, async (setting) =>
      store.stage([...(await changeWrites(kind, { before: await read(agent, id) }, setting)), ...alongside]),
    );

  /** Waits for a turn that it is starting, so that none starts afterwards. */
  const remove: typeof discard = (agent, id, alongside) => exclusive(id, () => discard(agent, id, alongside));

  async function removeAll(agent: AgentAddress, prefix: string): Promise<void> {
    for await (const page of pages(store, { prefix, keysOnly: true })) {
      await Promise.all(page.map(([id]) => remove(agent, id)));
    }
  }

  return {
    kind,
    read,
    discard,
    starter,
    /** Held, by id, while an arrangement starts a turn. */
    exclusive,

    async view(agent: AgentAddress, record: Stored, reader = store.durable) {
      const waitingOn = starter.reasonFor(agent.agentId, record.id);
      return { ...arrangementView(record), ...(await kind.progress(record, agent, reader)), waitingOn };
    },

    create: (caller: Caller, agent: AgentAddress, body: unknown) =>
      inWorkspace(agent, (setting) => put(caller, setting, { body, origin: { createdBy: caller.name } })),

    /** Replaces the fields that `patch` names. `check` may refuse, given the record as it stands. */
    update: (caller: Caller, agent: AgentAddress, id: string, patch: unknown, check: (record: Stored) => void) =>
      exclusive(id, () =>
        inWorkspace(agent, async (setting) => {
          const previous = await read(agent, id);
          if (previous === undefined) throw notFound(kind.singular, id);
          check(previous);
          const kept = Object.entries(previous).filter(([field]) => Object.hasOwn(kind.body.properties, field));
          const body = { ...Object.fromEntries(kept), ...asFields(patch) };
          return put(caller, setting, { body, previous, origin: previous });
        }),
      ),

    delete: (caller: Caller, agent: AgentAddress, id: string) =>
      exclusive(id, () =>
        inWorkspace(agent, async (setting) =>
          store.stage(await loggedWrites(kind, { before: await read(agent, id) }, setting, caller)),
        ),
      ),

    /** An agent's own call. Its new threads have the subject and attributes of the one that it is on. */
    createOwn: <Output>(
      call: BuiltinCall,
      { body, ...making }: { body: Body } & Omit<MakingCall, "trigger">,
      { limit, notBeforeMs }: { limit: number; notBeforeMs?: number },
      outputOf: (record: Stored) => Output,
    ) =>
      inWorkspace(call.owner, async (setting) => {
        const made = await store.range({ prefix: arrangementKeys.selfMade(kind, call.owner), limit });
        if (made.length >= limit) {
          const most = `at most ${limit} ${kind.plural} (limits.${LIMIT_NAMES[kind.plural]})`;
          throw new WritError("limit_reached", `An agent may make ${most}. Remove one first.`);
        }
        const { subject, attributes, trigger } = call.snapshot.claims;
        const origin = { createdBy: SELF, subject, attributes, madeWith: { ...making, trigger } };
        const after = await formOf({ ...setting, notBeforeMs }, { body, origin });
        const output = outputOf(after);
        store.stage([...(await changeWrites(kind, { after }, setting)), ...call.once(output)]);
        return output;
      }),

    /** An agent removes only what it made, and on a subject's thread finds only that subject's. */
    async removeOwn({ owner, once }: BuiltinCall, idOrName: string) {
      const record =
        (await findArrangement(kind, store, owner, idOrName, true)) ??
        (await findArrangement(kind, store, owner, idOrName));
      if (record === undefined || record.subject !== owner.subject) throw notFound(kind.singular, idOrName);
      if (record.createdBy !== SELF) {
        throw new WritError("forbidden", `The agent did not make this ${kind.singular}, so it cannot remove it`);
      }
      const output = { id: record.id, deleted: true };
      await remove(owner, record.id, once(output));
      return output;
    },

    async ofOwner({ owner }: BuiltinCall, { after, limit }: { after?: string; limit: number }): Promise<Stored[]> {
      const entries = await store.range({ prefix: arrangementKeys.ofOwner(kind, owner), after, limit });
      const records = await Promise.all(entries.map(([id]) => read(owner, id)));
      return records.filter((record) => record !== undefined);
    },

    eraser: {
      thread: (thread) => removeAll(thread, arrangementKeys.ofThread(kind, thread, thread.threadId)),
      subject: (owner) => removeAll(owner, arrangementKeys.ofOwner(kind, owner)),
      agent: (agent) => removeAll(agent, arrangementKeys.records(kind, agent)),
    } satisfies Eraser,
  };
}
export type Arrangements<Body, Fields> = ReturnType<typeof createArrangements<Body, Fields>>;
