import type { Access } from "./access.ts";
import { canonicalJson } from "./canonical-json.ts";
import { parseCondition } from "./conditions.ts";
import { impliesAny } from "./implication.ts";
import type { Condition } from "./schemas.ts";

type Reachable = Pick<Access, "reach">;

interface Holding {
  access: "allowed" | "conditional";
  /** When it is conditional: a call goes through if it passes every condition of any one of these lists. */
  where?: Condition[][];
}

export interface AccessDiff {
  gained: ({ tool: string } & Holding)[];
  lost: ({ tool: string } & Holding)[];
  /** `different` is neither provably wider nor provably narrower, so it may allow new calls. */
  changed: { tool: string; direction: "wider" | "narrower" | "different"; before: Holding; after: Holding }[];
}

/** Compares what can be called, so moving a rule to another role or rewording it is no change. */
export function diffAccess(before: Reachable, after: Reachable, toolIds: Iterable<string>): AccessDiff {
  const diff: AccessDiff = { gained: [], lost: [], changed: [] };
  for (const tool of new Set(toolIds)) {
    const old = holdingOf(before, tool);
    const current = holdingOf(after, tool);
    if (current && !old) diff.gained.push({ tool, ...current });
    if (old && !current) diff.lost.push({ tool, ...old });
    if (!old || !current || canonicalJson(old) === canonicalJson(current)) continue;
    const keepsAll = liesWithin(old, current);
    const addsNothing = liesWithin(current, old);
    if (keepsAll && addsNothing) continue;
    const direction = keepsAll ? "wider" : addsNothing ? "narrower" : "different";
    diff.changed.push({ tool, direction, before: old, after: current });
  }
  return diff;
}

function holdingOf({ reach }: Reachable, tool: string): Holding | undefined {
  const { access, grants } = reach(tool);
  if (access === "conditional") return { access, where: grants.map(({ where = [] }) => where) };
  return access === "allowed" ? { access } : undefined;
}

function liesWithin(inner: Holding, outer: Holding): boolean {
  const parse = ({ where = [[]] }: Holding) => where.map((conditions) => conditions.map(parseCondition));
  const alternatives = parse(outer);
  return parse(inner).every((conditions) => impliesAny(conditions, alternatives));
}
