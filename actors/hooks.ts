/** Which of a profile's hooks apply to a moment in a turn. */

import { compileConditions } from "../policy/conditions.ts";
import type { Hook } from "../policy/hook.ts";
import { matchesSelector, parseSelector } from "../policy/selector.ts";
import type { TurnContext } from "../policy/snapshot.ts";
import type { Evaluate } from "./ports.ts";

/** What a hook's conditions and expressions see. */
export interface HookScope extends TurnContext {
  tool?: string;
  input?: unknown;
  output?: unknown;
  status?: string;
}

export interface CompiledHook extends Hook {
  /** Its position in the profile. */
  index: number;
  /** False when its selector, `where` or `unless` plainly rules it out. Doubt makes a hook fire. */
  concerns(scope: HookScope): boolean;
}

export function compileHooks(hooks: Hook[]): CompiledHook[] {
  return hooks.map((hook, index) => {
    const selector = hook.tool === undefined ? undefined : parseSelector(hook.tool);
    const where = hook.where && compileConditions(hook.where, "some");
    const unless = hook.unless && compileConditions(hook.unless);
    const concerns = (scope: HookScope) =>
      (selector === undefined || matchesSelector(selector, scope.tool ?? "")) &&
      where?.(scope.input, scope) !== false &&
      unless?.(scope.input, scope) !== true;
    return { ...hook, index, concerns };
  });
}

export function hooksFor(hooks: CompiledHook[], on: Hook["on"], action: Hook["do"]): CompiledHook[] {
  return hooks.filter((hook) => hook.on === on && hook.do === action);
}

/** Only an exact `false` holds a hook back: an error, a missing field or any other value lets it fire. */
export async function passesWhen(hook: Hook, scope: object, evaluate: Evaluate): Promise<boolean> {
  if (hook.when === undefined) return true;
  const result = await evaluate(hook.when, scope);
  return "error" in result || result.value !== false;
}

export async function firstFiring(hooks: CompiledHook[], scope: HookScope, evaluate: Evaluate) {
  for (const hook of hooks) {
    if (hook.concerns(scope) && (await passesWhen(hook, scope, evaluate))) return hook;
  }
  return undefined;
}

/** Works out a hook's `expr`, or gives nothing when the hook does not fire. */
export async function valueOf(hook: CompiledHook, scope: HookScope, evaluate: Evaluate) {
  if (!(await firstFiring([hook], scope, evaluate))) return undefined;
  return evaluate(hook.expr ?? "", scope);
}

export type Rewrite = { value: unknown; changed: boolean } | { hook: number; error: string };

/** Passes a call's input or output through each rewrite in turn. */
export async function rewrite(
  hooks: CompiledHook[],
  field: "input" | "output",
  scope: HookScope,
  evaluate: Evaluate,
): Promise<Rewrite> {
  let value = scope[field];
  let changed = false;
  for (const hook of hooks) {
    const result = await valueOf(hook, { ...scope, [field]: value }, evaluate);
    if (result === undefined) continue;
    if ("error" in result) return { hook: hook.index, error: result.error };
    if (result.value === undefined) return { hook: hook.index, error: "its expression gave nothing" };
    [value, changed] = [result.value, true];
  }
  return { value, changed };
}
