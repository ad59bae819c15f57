/** How a turn ends. */

import { flawIn } from "../policy/json-limits.ts";
import { abandonCall } from "./calls.ts";
import { type Draft, failure } from "./events.ts";
import { compileSchema, problemText } from "./json-schema.ts";
import { type AdmittedTurn, endingFor, record, type Turn } from "./turn.ts";
import { unansweredCalls } from "./turn-state.ts";

/** How often a model may try again after a reply that is no answer. */
const MAX_REJECTIONS = 2;

const UNFINISHED = "it was too long and was cut off, so no call in it was run";

/** Ends the turn with its answer, or sends back one that is unfinished or does not fit the output schema. */
export function conclude(turn: AdmittedTurn): void {
  record(turn, [conclusion(turn)]);
}

function conclusion({ state, snapshot }: AdmittedTurn): Draft {
  const direct = state.request.call && [...state.calls.values()][0]?.returned;
  if (direct) {
    const { status, output, images, omitted } = direct;
    return { type: "turn.completed", data: { output: status, result: { status, output, images, omitted } } };
  }
  const output = state.reply?.text ?? "";
  const schema = state.request.outputSchema ?? snapshot.config.outputSchema;
  const parsed = state.reply?.unfinished ? { problem: UNFINISHED } : schema ? parseResult(output, schema) : undefined;
  if (parsed === undefined || "result" in parsed) return { type: "turn.completed", data: { output, ...parsed } };
  if (state.rejections.length < MAX_REJECTIONS) return { type: "output.rejected", data: parsed };
  const remedy = state.reply?.truncated ? " Raise the model's maxOutputTokens." : "";
  return failure("output_invalid", `The model's reply cannot be used: ${parsed.problem}.${remedy}`);
}

function parseResult(output: string, schema: object): { result: unknown } | { problem: string } {
  let result: unknown;
  try {
    result = JSON.parse(output.trim().replace(/^```(?:json)?\n([^]*)```$/, "$1"));
  } catch {
    return { problem: "it is not JSON alone, as the output schema requires" };
  }
  const flaw = flawIn(result);
  if (flaw) return { problem: `it ${flaw}` };
  const problem = compileSchema(schema)(result);
  return problem ? { problem: `it does not fit the output schema: ${problemText(problem, "the value")}` } : { result };
}

export function giveUp(turn: AdmittedTurn): void {
  const { maxSteps } = turn.snapshot.config;
  record(turn, [failure("max_steps", `The model was asked ${maxSteps} times, which is the profile's maxSteps.`)]);
}

/** Ends a turn that was told to stop, leaving no call without a result. */
export async function windDown(turn: Turn): Promise<void> {
  for (const call of unansweredCalls(turn.state)) await abandonCall(turn, call);
  const { stopping } = turn.state;
  if (stopping === undefined) throw new Error(`Turn ${turn.state.id} was not told to stop`);
  record(turn, [endingFor(stopping)]);
}
