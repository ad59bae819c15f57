/** What an agent may do to its schedules or subscriptions through its tools. */

import { notFound, WritError } from "../../errors.ts";
import type { BuiltinCall } from "../../gateways/action/builtin.ts";
import { type Store } from "../../store/store.ts";
import {
  type Arrangement,
  arrangementKeys,
  changeWrites,
  findArrangement,
  type MakingCall,
  SELF,
} from "./arrangement.ts";
import type { Arrangements } from "./arrangements.ts";

const LIMIT_NAMES = { schedules: "ownSchedules", subscriptions: "ownSubscriptions" };

export function ownArrangements<Body, Fields>(arrangements: Arrangements<Body, Fields>, store: Store) {
  type Stored = Arrangement & Fields;
  const { kind, read, formOf, inWorkspace, remove } = arrangements;
  return {
    /** Its new threads have the subject and attributes of the one that it is on. */
    create: <Output>(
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
    async remove({ owner, once }: BuiltinCall, idOrName: string) {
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

    async list({ owner }: BuiltinCall, { after, limit }: { after?: string; limit: number }): Promise<Stored[]> {
      const entries = await store.range({ prefix: arrangementKeys.ofOwner(kind, owner), after, limit });
      const records = await Promise.all(entries.map(([id]) => read(owner, id)));
      return records.filter((record) => record !== undefined);
    },
  };
}
