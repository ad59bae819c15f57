/** Shows a workspace as a file would leave it, in a transaction that is thrown away. */

import Type, { type Static } from "typebox";
import { parseSelector, selectorOf } from "../../../policy/selector.ts";
import type { Caller } from "../../caller.ts";
import { applyItems, prepareFile, WorkspaceFile } from "../../control/apply.ts";
import type { Control } from "../../control/control.ts";
import { profiles } from "../../control/kinds/profiles.ts";
import { roles } from "../../control/kinds/roles.ts";
import { type Listing, toolsets } from "../../control/kinds/toolsets.ts";
import type { Records } from "../../control/records.ts";
import type { Transaction } from "../../control/transaction.ts";

export const Proposal = Type.Object(
  {
    file: Type.Optional(WorkspaceFile),
    prune: Type.Optional(Type.Boolean({ description: "As for apply" })),
  },
  { additionalProperties: false },
);
export type Proposal = Static<typeof Proposal>;

/** Stands for whatever tools of a server nobody has named, so that a wildcard over them is seen to grant something. */
const OTHER_TOOLS = "(unlisted)";

export interface Rehearsal {
  records: Records;
  /**
   * Changes `records` as the file would, and gives the names of the toolsets whose tools had to be assumed. `named` adds
   * tool ids to those that the roles and hooks name.
   */
  apply(named?: string[]): Promise<string[]>;
}

export const assumptionNote = (toolset: string) =>
  `The server of toolset ${toolset} was not asked for its tools, so any that is named is taken to exist and to accept any input.`;

/** A server is asked for its tools only once its toolset has been saved, which a rehearsal never does. */
async function assumeTools(transaction: Transaction, named: string[]): Promise<string[]> {
  const { records, draft } = transaction;
  const changed = new Set(draft.changes.map(({ after }) => after?.id));
  const selectors = [
    ...named,
    ...(await records.all(roles)).flatMap(({ allow }) => allow.map(selectorOf)),
    ...(await records.all(profiles)).flatMap(({ hooks }) => hooks.flatMap(({ tool }) => tool ?? [])),
  ].flatMap((text) => parseSelector(text) ?? []);
  const assumed: string[] = [];
  for (const { id, name, kind } of await records.all(toolsets)) {
    if (kind !== "mcp" || !changed.has(id) || (await records.attachment(id, "listing"))) continue;
    const names = selectors.flatMap((selector) => (selector.namespace === name && selector.name) || []);
    const listing: Listing = {
      tools: [...new Set([...names, OTHER_TOOLS])].map((name) => ({
        name,
        description: "",
        input: { type: "object" },
        effect: "write",
      })),
    };
    transaction.attach(id, "listing", listing);
    assumed.push(name);
  }
  return assumed;
}

/** The workspace is locked while `look` runs, so it should take what it needs and leave slow work for later. */
export async function rehearse<Result>(
  control: Control,
  caller: Caller,
  { file = {}, prune }: Proposal,
  look: (rehearsal: Rehearsal) => Promise<Result>,
): Promise<Result> {
  const items = await prepareFile(file, caller, control.records(caller.workspaceId));
  return control.rehearse(caller, (transaction) =>
    look({
      records: transaction.records,
      async apply(named = []) {
        await applyItems(transaction, items, { managedBy: file.managedBy, prune });
        return assumeTools(transaction, named);
      },
    }),
  );
}
