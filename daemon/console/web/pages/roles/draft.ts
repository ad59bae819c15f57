/** A role as it is being typed, and the rules that it stands for. */

import type { Condition, RoleEntry } from "../../../../../policy/schemas.ts";
import type { ViewOf } from "../../../../control/kind.ts";
import type { roles } from "../../../../control/kinds/roles.ts";

export type Role = ViewOf<typeof roles>;

export const SOURCES = ["value", "field"] as const;

export interface DraftCondition extends Pick<Condition, "path" | "op"> {
  /** Whether `text` is a fixed value or the path of another field. */
  source: (typeof SOURCES)[number];
  text: string;
}

export interface DraftEntry {
  tool: string;
  where: DraftCondition[];
}

export interface Draft {
  name: string;
  /** The version from which the edit began, which must still be the current one when it is saved. */
  version?: number;
  allow: DraftEntry[];
  deny: DraftEntry[];
}

function draftEntry(entry: RoleEntry): DraftEntry {
  const { tool, where = [] } = typeof entry === "string" ? { tool: entry } : entry;
  return {
    tool,
    where: where.map(({ path, op, value, valueFrom }) => ({
      path,
      op,
      source: valueFrom === undefined ? "value" : "field",
      text: valueFrom ?? JSON.stringify(value),
    })),
  };
}

export function draftOf(role: Role | undefined): Draft {
  if (role === undefined) return { name: "", allow: [{ tool: "", where: [] }], deny: [] };
  const { name, version, allow, deny } = role;
  return { name, version, allow: allow.map(draftEntry), deny: deny.map(draftEntry) };
}

/** A bare word is text. What sets out to be JSON and is not gets refused, since as text it would mean something else. */
function valueOf({ path, text }: DraftCondition): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (/^\s*[^\s"'“‘[{]/.test(text)) return text.trim();
    throw new Error(`Give ${path} a value such as 100, "eu" or ["eu", "uk"], with straight double quotes.`);
  }
}

function entryOf({ tool, where }: DraftEntry): RoleEntry {
  const conditions = where.map((condition): Condition => {
    const { path, op, source, text } = condition;
    return {
      path: path.trim(),
      op,
      ...(source === "field" ? { valueFrom: text.trim() } : { value: valueOf(condition) }),
    };
  });
  return conditions.length === 0 ? tool.trim() : { tool: tool.trim(), where: conditions };
}

export const bodyOf = ({ name, allow, deny }: Draft) => ({
  name: name.trim(),
  allow: allow.map(entryOf),
  deny: deny.map(entryOf),
});

/** The workspace file that lint, what-if and a tried call are asked about. */
export const fileOf = (draft: Draft) => ({ roles: [bodyOf(draft)] });
