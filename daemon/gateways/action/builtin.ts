/** What a built-in tool is. Each service defines its own. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import type { Cause } from "../../../actors/events.ts";
import type { ActionOutcome, ThreadAddress } from "../../../actors/ports.ts";
import type { FrozenTool } from "../../../policy/frozen-config.ts";
import type { VerifiedSnapshot } from "../../../policy/snapshot.ts";
import type { Owner } from "../../store/keys.ts";
import type { Write } from "../../store/store.ts";

export interface BuiltinCall {
  snapshot: VerifiedSnapshot;
  thread: ThreadAddress;
  /** The agent or, on a thread with a subject, that subject. */
  owner: Owner;
  callId: string;
  cause?: Cause;
  signal: AbortSignal;
  /** The most of the output that the model will be shown. */
  shownBytes: number;
  /**
   * A local tool that writes must put these in the same batch as its own writes. They keep its output, so that a call
   * which is run again after a crash gives that output and does nothing.
   */
  once: (output: unknown) => Write[];
}

/** Lets a tool give an outcome of its own making, such as a wait, in place of a plain output. */
export class Outcome {
  readonly value: ActionOutcome;

  constructor(value: ActionOutcome) {
    this.value = value;
  }
}

export interface Builtin extends FrozenTool {
  /** A `WritError` that it throws is the call's error; `forbidden` is a denial. */
  run(input: Record<string, unknown>, call: BuiltinCall): Promise<unknown>;
}

export function builtin<Properties extends TProperties>(tool: {
  /** Such as `memory.get`. */
  name: string;
  description: string;
  input: Properties;
  effect: FrozenTool["effect"];
  /** It reaches beyond the store, so its call is on disk before it runs. */
  outside?: true;
  run(input: Static<TObject<Properties>>, call: BuiltinCall): Promise<unknown>;
}): Builtin {
  const { name, description, input, effect, outside } = tool;
  return {
    id: `tool:builtin:${name}`,
    description,
    input: JSON.parse(JSON.stringify(Type.Object(input, { additionalProperties: false }))),
    effect,
    ...(!outside && { local: true }),
    run: (input, call) => tool.run(input as Static<TObject<Properties>>, call),
  };
}
