/** Makes, changes and removes the arrangements of one kind, for the API. An agent's own tools build on it. */

import type { AgentAddress } from "../../../actors/ports.ts";
import type { Caller } from "../../caller.ts";
import { agents } from "../../control/kinds/agents.ts";
import { asFields } from "../../control/save.ts";
import { notFound } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import { pages, type Store, type Write } from "../../store/store.ts";
import type { Eraser } from "../threads/erasure.ts";
import {
  type Arrangement,
  type ArrangementKind,
  arrangementKeys,
  arrangementView,
  changeWrites,
  nextForm,
  readArrangement,
  type Setting,
} from "./arrangement.ts";
import { loggedWrites } from "./change-log.ts";
import { createStarter, type StarterNeeds } from "./starter.ts";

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
    formOf,
    inWorkspace,
    discard,
    remove,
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

    eraser: {
      thread: (thread) => removeAll(thread, arrangementKeys.ofThread(kind, thread, thread.threadId)),
      subject: (owner) => removeAll(owner, arrangementKeys.ofOwner(kind, owner)),
      agent: (agent) => removeAll(agent, arrangementKeys.records(kind, agent)),
    } satisfies Eraser,
  };
}
export type Arrangements<Body, Fields> = ReturnType<typeof createArrangements<Body, Fields>>;
