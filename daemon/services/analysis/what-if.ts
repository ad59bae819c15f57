/** What applying a file would change: each agent's access, and the verdicts of the calls on record. */

import Type, { type Static } from "typebox";
import type { Evaluate } from "../../../actors/ports.ts";
import type { Caller } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { AccessChange, accessChanges, policiesOf } from "../../control/policies.ts";
import type { IndexedCall } from "../../store/call-index.ts";
import type { Store } from "../../store/store.ts";
import { type CallFilter, RecordedCall, recordedCall, searchCalls, VERDICTS } from "../calls/search.ts";
import { createPacer } from "./pace.ts";
import { assumptionNote, type Proposal, rehearse } from "./proposal.ts";
import { createRecall, type Recall } from "./recall.ts";
import { createReplay, type Flip } from "./replay.ts";

const MAX_EXAMPLES = 3;
const MAX_AGENTS_NAMED = 20;
const MAX_EXAMPLE_CHARACTERS = 2048;
const PROGRESS_MS = 200;

const Example = Type.Object({
  ...RecordedCall.properties,
  input: Type.Optional(Type.Unsafe<object>({ type: "object", description: "Left out when it is large" })),
  why: Type.String({ description: "The reason for the verdict that it would get" }),
});

const FlipGroup = Type.Object({
  tool: Type.String(),
  from: Type.Enum(VERDICTS, { description: "Under the policy as it stands" }),
  to: Type.Enum(VERDICTS),
  calls: Type.Integer(),
  agents: Type.Array(Type.String()),
  moreAgents: Type.Boolean(),
  examples: Type.Array(Example, { description: "The latest, each as it was recorded" }),
});
export type FlipGroup = Static<typeof FlipGroup>;

export const WhatIfReport = Type.Object({
  access: Type.Array(AccessChange),
  examined: Type.Integer({ description: "Recorded calls; none when the file changes nothing that decides a call" }),
  flipped: Type.Integer(),
  flips: Type.Array(FlipGroup, { description: "The largest group first" }),
  notes: Type.Array(Type.String()),
});
export type WhatIfReport = Static<typeof WhatIfReport>;

export type WhatIfLine = { progress: { examined: number; flipped: number } } | { report: WhatIfReport };

/** There are at most twelve groups for each tool that exists, and each is bounded, however many calls there are. */
function createGroups(recall: Recall) {
  const groups = new Map<string, FlipGroup>();
  return {
    list: () => [...groups.values()].sort((left, right) => right.calls - left.calls),

    async add(call: IndexedCall, { agent, from, to, why }: Flip): Promise<void> {
      const { tool } = call;
      const key = `${from} ${to} ${tool}`;
      const group = groups.get(key) ?? { tool, from, to, calls: 0, agents: [], moreAgents: false, examples: [] };
      if (group.calls++ === 0) groups.set(key, group);
      if (!group.agents.includes(agent)) {
        if (group.agents.length < MAX_AGENTS_NAMED) group.agents.push(agent);
        else group.moreAgents = true;
      }
      const event = group.examples.length < MAX_EXAMPLES && (await recall.event(call));
      if (!event) return;
      const { input, ...example } = recordedCall(call, event, agent);
      const fits = JSON.stringify(input).length <= MAX_EXAMPLE_CHARACTERS;
      group.examples.push({ ...example, ...(fits && { input }), why: await why() });
    },
  };
}

/** Refuses a faulty file at once. The lines that it then gives are progress, and last of all the report. */
export async function startWhatIf(
  { control, store, evaluate }: { control: Control; store: Store; evaluate: Evaluate },
  caller: Caller,
  proposal: Proposal,
  period: Pick<CallFilter, "since" | "until">,
): Promise<AsyncGenerator<WhatIfLine>> {
  const { workspaceId } = caller;
  const { before, assumed, after } = await rehearse(control, caller, proposal, async ({ records, apply }) => ({
    before: await policiesOf(records),
    assumed: await apply(),
    after: await policiesOf(records),
  }));
  const recall = createRecall(store.durable, workspaceId);
  const replay = createReplay(before, after, recall, evaluate);
  const groups = createGroups(recall);
  const pacer = createPacer();

  async function* lines(): AsyncGenerator<WhatIfLine> {
    const counts = { examined: 0, flipped: 0 };
    let reportAt = 0;
    for await (const { calls } of replay.affectsAny ? searchCalls(store.durable, { workspaceId, ...period }) : []) {
      for (const call of calls) {
        if (pacer.isDue()) {
          if (Date.now() >= reportAt) {
            yield { progress: { ...counts } };
            reportAt = Date.now() + PROGRESS_MS;
          }
          await pacer.giveWay();
        }
        counts.examined++;
        const flip = await replay.flipOf(call);
        if (flip === undefined) continue;
        counts.flipped++;
        await groups.add(call, flip);
      }
    }
    const access = accessChanges(before, after);
    yield { report: { access, ...counts, flips: groups.list(), notes: assumed.map(assumptionNote) } };
  }
  return lines();
}
