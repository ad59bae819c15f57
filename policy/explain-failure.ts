import { type AgentContext, isTooLong, operandOf, type ParsedCondition, readRoot, readSource } from "./conditions.ts";
import { clip, isScalar, scalarType, show } from "./json-value.ts";
import type { OperatorName } from "./operators.ts";
import { formatPath, visitFields } from "./path.ts";

/** Long values are clipped. `value` and `found` are left out when there is none. */
export interface FailedCondition {
  role: string;
  entry: number;
  path: string;
  op: OperatorName;
  value?: unknown;
  valueFrom?: string;
  found?: unknown;
}

/** Says why a condition that did not hold failed, as data and as a clause of a sentence. */
export function explainFailure(
  { role, entry }: { role: string; entry: number },
  parsed: ParsedCondition,
  input: unknown,
  context: AgentContext | undefined,
): { failure: FailedCondition; clause: string } {
  const { condition, source } = parsed;
  const value = source ? readSource(source, context) : condition.value;
  const operand = operandOf(parsed, context);
  const root = readRoot(parsed.path, input, context);
  const tooLong = operand !== undefined && isTooLong(parsed, root, operand);
  const { place, found, reached } = firstFailingField(parsed, root, tooLong ? undefined : operand);

  const failure: FailedCondition = { role, entry, path: condition.path, op: condition.op };
  if (value !== undefined) failure.value = clip(value);
  if (source) failure.valueFrom = source.text;
  if (found !== undefined) failure.found = clip(found);

  const need = `role ${role} needs ${reached && !tooLong ? "it" : condition.path} to ${requirement(parsed, value)}`;
  if (tooLong) return { failure, clause: `${condition.path} is too long to check, and ${need}` };
  const type = operand === undefined ? "" : wrongType(parsed, operand, found);
  return { failure, clause: `${place} is ${show(found)}${reached ? type : ""}, but ${need}` };
}

function firstFailingField({ path, operator }: ParsedCondition, root: unknown, operand: unknown) {
  let field = { place: path.root, found: root, reached: false };
  visitFields(root, path.steps, (found, trail, reached) => {
    if (reached && operand !== undefined && operator.holds(found, operand)) return false;
    field = { place: formatPath(path.root, trail), found, reached };
    return true;
  });
  return field;
}

function requirement({ condition, operator, source }: ParsedCondition, value: unknown): string {
  if (source) return `${operator.needs} ${source.text}, which is ${show(value)}`;
  if (condition.op === "exists") return value ? "be present" : "be absent";
  return `${operator.needs} ${show(value)}`;
}

/** Models often send "50" for 50, and can put that right once they are told. */
function wrongType({ operator }: ParsedCondition, operand: unknown, found: unknown): string {
  const types = operator.fieldTypes(operand);
  if (!isScalar(found) || found === null || types.includes(scalarType(found))) return "";
  return ` (a ${scalarType(found)}, not a ${types.join(" or ")})`;
}
