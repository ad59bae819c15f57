/** Inputs that the tools for memory and for artifacts have in common. */

import Type from "typebox";
import { invalid } from "../../errors.ts";
import type { Range } from "../../store/store.ts";

export const IfVersion = Type.Optional(
  Type.Integer({ minimum: 0, description: "Only if it has this version; 0 if it is absent" }),
);

export const KeyListing = {
  prefix: Type.Optional(Type.String({ maxLength: 1024 })),
  after: Type.Optional(Type.String({ description: "The last one of the previous page" })),
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, default: 100 })),
};

export function rangeOf(
  base: string,
  { prefix = "", after }: { prefix?: string; after?: string },
  limit: number,
): Range {
  if (after && !after.startsWith(prefix)) throw invalid("after", "must start with the prefix");
  return { prefix: base + prefix, after: after ? after.slice(prefix.length) : undefined, limit };
}
