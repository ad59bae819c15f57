import { checkConditions } from "./check-conditions.ts";
import { OPERATORS, type Operator, type Truth } from "./operators.ts";
import { child, EACH, type Path, parsePath, UNREADABLE, visitFields } from "./path.ts";
import { describeProblems } from "./problem.ts";
import type { Condition } from "./schemas.ts";

export { checkConditions };

/** All that conditions can read besides the input. Whatever reads a part that is left out is undetermined. */
export interface AgentContext {
  agent?: { id: string; name: string };
  identity?: { id: string; name: string; attributes: Record<string, unknown> };
  thread?: { subject?: string | undefined; attributes?: Record<string, unknown> | undefined };
  turn?: { trigger: string };
}

type Test = (input: unknown, context?: AgentContext) => Truth;

export interface ParsedCondition {
  readonly condition: Condition;
  readonly path: Path;
  readonly operator: Operator;
  /** The parsed `valueFrom`. */
  readonly source: Path | undefined;
  /** The prepared `value`, when there is no source. */
  readonly operand: unknown;
}

/**
 * Gives the three-valued AND of the conditions, and throws if one is invalid. `lists` says how many items must pass
 * at a `[*]`: every one for a grant, some for a guard. An empty list is undetermined, so it neither grants nor
 * skips a guard.
 */
export function compileConditions(conditions: readonly Condition[], lists: "every" | "some" = "every"): Test {
  const problems = checkConditions(conditions, "where");
  if (problems.length > 0) throw new TypeError(`Invalid conditions: ${describeProblems(problems)}`);
  const parsed = conditions.map(parseCondition);
  return (input, context) => {
    let all: Truth = true;
    for (const condition of parsed) {
      const truth = evaluate(condition, input, context, lists === "some");
      if (truth === false) return false;
      all &&= truth;
    }
    return all;
  };
}

/** For a condition that has passed `checkConditions`. */
export function parseCondition(condition: Condition): ParsedCondition {
  const path = parsePath(condition.path);
  if (!path) throw new TypeError(`The path ${condition.path} was not checked before use`);
  const operator: Operator = OPERATORS[condition.op];
  const source = parsePath(condition.valueFrom);
  return { condition, path, operator, source, operand: source ? undefined : operator.operand(condition.value) };
}

export function evaluate(parsed: ParsedCondition, input: unknown, context?: AgentContext, someItem = false): Truth {
  const root = readRoot(parsed.path, input, context);
  const operand = operandOf(parsed, context);
  if (root === undefined || operand === undefined || isTooLong(parsed, root, operand)) return undefined;
  return descend(parsed, root, 0, operand, someItem);
}

export function readRoot({ root }: Path, input: unknown, context: AgentContext | undefined): unknown {
  return root === "input" ? input : (child(context, root) ?? undefined);
}

/** A null there means that it is not set, so it does not equal a null in the input. */
export function readSource(source: Path, context: AgentContext | undefined): unknown {
  let value = child(context, source.root);
  for (const step of source.steps) value = step === EACH ? UNREADABLE : child(value, step);
  return value === UNREADABLE || value === null ? undefined : value;
}

export function operandOf({ operator, source, operand }: ParsedCondition, context: AgentContext | undefined): unknown {
  return source ? operator.operand(readSource(source, context)) : operand;
}

/** Counts over all items, or a long text could be passed in pieces. */
export function isTooLong({ operator, path }: ParsedCondition, root: unknown, operand: unknown): boolean {
  return operator.maxCharacters !== undefined && exceeds(path, root, operator.maxCharacters(operand));
}

function exceeds(path: Path, root: unknown, maxCharacters: number): boolean {
  let characters = 0;
  return visitFields(root, path.steps, (found) => {
    if (typeof found === "string") characters += found.length;
    return characters > maxCharacters;
  });
}

function descend(parsed: ParsedCondition, start: unknown, from: number, operand: unknown, someItem: boolean): Truth {
  const { steps } = parsed.path;
  let value = start;
  for (let index = from, step = steps[index]; step !== undefined; step = steps[++index]) {
    if (step === EACH) return descendItems(parsed, value, index + 1, operand, someItem);
    value = child(value, step);
    if (value === UNREADABLE) return undefined;
  }
  return parsed.operator.holds(value, operand);
}

function descendItems(
  parsed: ParsedCondition,
  list: unknown,
  from: number,
  operand: unknown,
  someItem: boolean,
): Truth {
  if (!Array.isArray(list) || list.length === 0) return undefined;
  let undetermined = false;
  for (const item of list) {
    const truth = descend(parsed, item, from, operand, someItem);
    // One true item settles "some", and one false item settles "every".
    if (truth === someItem) return truth;
    undetermined ||= truth === undefined;
  }
  return undetermined ? undefined : !someItem;
}
