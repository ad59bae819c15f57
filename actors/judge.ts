/** Decides one call, from finding the tool to the guards. A turn, `check` and each redirect all ask here. */

import type { FrozenConfig, FrozenTool } from "../policy/frozen-config.ts";
import type { Hook } from "../policy/hook.ts";
import { flawIn } from "../policy/json-limits.ts";
import type { TurnContext } from "../policy/snapshot.ts";
import { shortName, toolIdFor } from "../policy/tool-names.ts";
import type { CallDecision, Verdict } from "./events.ts";
import { CALLER, FINDER } from "./finder.ts";
import { firstFiring, type HookScope, hooksFor, rewrite } from "./hooks.ts";
import { problemText } from "./json-schema.ts";
import type { Evaluate } from "./ports.ts";
import { type Toolbox, toolboxOf } from "./toolbox.ts";

type Input = Record<string, unknown>;

export interface Judgement {
  tool: string;
  /** The very object that was decided on, and the only one that may run. */
  input: Input;
  decision: CallDecision;
  /** How long the hook that asked will wait for its approval. */
  timeoutSeconds?: number;
}

export interface Proposal {
  name: string;
  input: Input;
  /** Why the model's arguments could not be read. */
  problem?: string;
}

/** The roles' answer. The finder and the caller need no role, as they grant nothing. */
export function decideByRoles(config: FrozenConfig, context: TurnContext, toolId: string, input: Input) {
  const toolbox = toolboxOf(config);
  const tool = toolbox.find(toolId);
  // The same words for a tool that is forbidden as for one that does not exist, so that neither is revealed.
  if (tool === undefined) return { allowed: false, reason: `There is no tool named ${shortName(toolId)}` };
  if (tool === FINDER || tool === CALLER) return { allowed: true, reason: "It reaches only the agent's own tools" };
  return toolbox.access.explain(tool.id, input, context);
}

export async function judge(
  config: FrozenConfig,
  context: TurnContext,
  proposal: Proposal,
  evaluate: Evaluate,
): Promise<Judgement> {
  const toolbox = toolboxOf(config);
  const found = toolbox.find(proposal.name);
  const tool = found?.id ?? toolIdFor(proposal.name.slice(0, 256));
  const prepared = found && (await prepareInput(toolbox, found, context, proposal, evaluate));
  const { input, ...remarks } = prepared ?? { input: proposal.input };
  const byRoles = decideByRoles(config, context, tool, input);
  if (prepared?.invalid || !byRoles.allowed) {
    return { tool, input, decision: { ...byRoles, ...remarks, verdict: "deny" } };
  }
  if (found === CALLER) {
    return judge(config, context, { name: String(input.tool), input: input.input as Input }, evaluate);
  }
  const decision: CallDecision = { verdict: "allow", ...byRoles, ...remarks };
  if (found === FINDER || toolbox.hooks.length === 0) return { tool, input, decision };

  const guard = await firstFiring(guardsOf(toolbox), callScope(context, tool, input), evaluate);
  if (guard === undefined) return { tool, input, decision };
  const verdict = verdictOf(guard);
  const reason = guard.message ?? `A hook ${verdict === "block" ? "blocks" : "asks for approval of"} this call`;
  const { timeoutSeconds } = guard;
  return { tool, input, decision: { ...decision, verdict, reason, hook: guard.index }, timeoutSeconds };
}

/** In the order in which they are tried. */
export const guardsOf = ({ hooks }: Toolbox) => [
  ...hooksFor(hooks, "tool.before", "block"),
  ...hooksFor(hooks, "tool.before", "ask"),
];

/** For a call that the roles allow, given the first guard that fires. */
export const verdictOf = (guard: Hook | undefined): Verdict =>
  guard === undefined ? "allow" : guard.do === "block" ? "block" : "ask";

/** Written out, because a spread with further fields costs more than the whole decision. */
export function callScope({ agent, identity, thread, turn }: TurnContext, tool: string, input: Input): HookScope {
  return { agent, identity, thread, turn, tool, input };
}

type Prepared = { input: Input } & Partial<Pick<CallDecision, "rewritten" | "invalid" | "reason" | "hook">>;

/** Applies the rewrites, then checks the result against the tool's schema and fills in its defaults. */
async function prepareInput(
  toolbox: Toolbox,
  tool: FrozenTool,
  context: TurnContext,
  proposal: Proposal,
  evaluate: Evaluate,
): Promise<Prepared> {
  const invalid = (reason: string, input = proposal.input): Prepared => ({ input, invalid: true, reason });
  if (proposal.problem !== undefined) return invalid(proposal.problem);

  const hooks = tool === FINDER || tool === CALLER ? [] : hooksFor(toolbox.hooks, "tool.before", "rewrite");
  const result = await rewrite(hooks, "input", callScope(context, tool.id, proposal.input), evaluate);
  if ("error" in result) return { ...invalid(`A rewrite hook failed: ${result.error}`), hook: result.hook };
  const { value, changed } = result;
  if (typeof value !== "object" || value === null || Array.isArray(value))
    return invalid("The input must be an object");
  const flaw = flawIn(value);
  if (flaw) return invalid(`The input ${flaw}`);

  // A trip through JSON leaves exactly what the journal will hold and the tool will get, in a copy of its own.
  const input: Input = JSON.parse(JSON.stringify(value));
  const problem = toolbox.checkOf(tool)(input);
  const prepared = problem ? invalid(`The input does not fit: ${problemText(problem, "it")}`, input) : { input };
  return changed ? { ...prepared, rewritten: true } : prepared;
}
