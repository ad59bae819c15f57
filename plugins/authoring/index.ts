/** `writd/plugin`: types for writing a plugin. It imports nothing at run time. */

import type { CallContext, Effect } from "../toolset.ts";

/** The second argument of a tool's `run`. */
export interface ToolContext extends Pick<CallContext, "agent" | "identity" | "thread" | "config" | "idempotencyKey"> {
  /** Writes a line to the daemon's log. */
  log(...values: unknown[]): void;
}

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

/** The type of the values that fit a JSON Schema literal. What it cannot work out is `unknown`. */
export type FromSchema<Schema> = Schema extends { const: infer Value }
  ? Value
  : Schema extends { enum: readonly (infer Value)[] }
    ? Value
    : Schema extends { type: infer Name }
      ? OfType<Name extends readonly (infer Each)[] ? Each : Name, Schema>
      : Schema extends { anyOf: readonly (infer Branch)[] } | { oneOf: readonly (infer Branch)[] }
        ? FromSchema<Branch>
        : unknown;

type OfType<Name, Schema> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends "array"
    ? (Schema extends { items: infer Item } ? FromSchema<Item> : unknown)[]
    : Name extends "object"
      ? ObjectOf<Schema>
      : unknown;

type ObjectOf<Schema> = Schema extends { properties: infer Fields }
  ? Flat<
      { -readonly [Key in keyof Fields & Present<Schema, Fields>]: FromSchema<Fields[Key]> } & {
        -readonly [Key in Exclude<keyof Fields, Present<Schema, Fields>>]?: FromSchema<Fields[Key]>;
      }
    >
  : Record<string, Schema extends { additionalProperties: infer Value } ? FromSchema<Value> : unknown>;

/** Defaults are filled in before a tool runs, so a field that has one is always there. */
type Present<Schema, Fields> =
  | (Schema extends { required: readonly (infer Key)[] } ? Key : never)
  | { [Key in keyof Fields]: Fields[Key] extends { default: unknown } ? Key : never }[keyof Fields];

type Flat<Fields> = { [Key in keyof Fields]: Fields[Key] } & {};

export interface ToolDefinition<Schema> {
  description?: string;
  /** A JSON Schema of type `object`. */
  input?: Schema;
  /** Whether a call that was cut short may run again. The default, `write`, never does. */
  effect?: Effect;
  run(input: FromSchema<Schema>, ctx: ToolContext): unknown;
}

export interface ToolsetDefinition<Schemas> {
  description?: string;
  /** All that `fetch` may reach, each as `name` or `name:port`. */
  hosts?: string[];
  /** The connection whose credential the daemon attaches to requests. */
  connection?: string;
  tools: { [Name in keyof Schemas]: ToolDefinition<Schemas[Name]> };
}

/** Gives its argument back. Its use is that each tool's `input` gets its type from that tool's schema. */
export function defineToolset<const Schemas>(toolset: ToolsetDefinition<Schemas>): ToolsetDefinition<Schemas> {
  return toolset;
}
