import { isRecord, show } from "./json-value.ts";
import { MAX_CONDITIONS } from "./limits.ts";
import { isOperatorName, OPERATOR_NAMES, OPERATORS, type Operator } from "./operators.ts";
import { EACH, type Path, parsePath } from "./path.ts";
import { didYouMean, type Problem, unknownFields } from "./problem.ts";

const TEXT_FIELDS = ["agent.id", "agent.name", "identity.id", "identity.name", "thread.subject", "turn.trigger"];
const CONTEXT_PATHS = `${TEXT_FIELDS.join(", ")}, identity.attributes.NAME or thread.attributes.NAME`;

/** Finds whatever would keep a condition from ever acting. It trusts nothing about the shape that it is given. */
export function checkConditions(conditions: unknown, at: string): Problem[] {
  if (!Array.isArray(conditions)) return [{ path: at, message: "must be a list of conditions" }];
  if (conditions.length === 0) {
    return [{ path: at, message: "is empty, so it restricts nothing; add a condition, or leave it out" }];
  }
  if (conditions.length > MAX_CONDITIONS) {
    return [{ path: at, message: `has ${conditions.length} conditions, and the limit is ${MAX_CONDITIONS}` }];
  }
  return Array.from(conditions, (condition, index) => checkCondition(condition, `${at}[${index}]`)).flat();
}

function checkCondition(condition: unknown, at: string): Problem[] {
  if (!isRecord(condition)) {
    return [
      { path: at, message: 'must be a condition, such as { "path": "input.region", "op": "eq", "value": "eu" }' },
    ];
  }
  const problems = unknownFields(condition, ["path", "op", "value", "valueFrom"], at);
  const report = (field: string, message: string | undefined) => {
    if (message) problems.push({ path: at + field, message });
  };
  const { path, op, value, valueFrom } = condition;
  report(".path", pathFault(path));
  if (!isOperatorName(op)) {
    const nearest = typeof op === "string" ? didYouMean(op, OPERATOR_NAMES) : "";
    report(".op", `is ${show(op)}${nearest}; use one of ${OPERATOR_NAMES.join(", ")}`);
  } else if (value === undefined && valueFrom === undefined) {
    report("", "needs a value, or a valueFrom");
  } else if (value !== undefined && valueFrom !== undefined) {
    report("", "has both value and valueFrom; keep one");
  } else if (value === undefined) {
    report(".valueFrom", sourceFault(valueFrom, OPERATORS[op], op));
  } else {
    report(".value", valueFault(value, OPERATORS[op], op, parsePath(path)));
  }
  return problems;
}

function isContextPath({ text, root, steps }: Path): boolean {
  if (TEXT_FIELDS.includes(text)) return true;
  return (root === "identity" || root === "thread") && steps[0] === "attributes" && typeof steps[1] === "string";
}

function pathFault(text: unknown): string | undefined {
  const path = parsePath(text);
  if (!path) return `is ${show(text)}; write a path such as input.region, input.items[*].amount or input["odd key"]`;
  if (path.root === "input" || isContextPath(path)) return undefined;
  const nearest = didYouMean(path.text, [...TEXT_FIELDS, path.text.replace(path.root, "input")]);
  return `${show(text)} names no field${nearest}; start it with "input.", or use ${CONTEXT_PATHS}`;
}

function sourceFault(text: unknown, operator: Operator, op: string): string | undefined {
  const source = parsePath(text);
  if (source?.root === "input") return `cannot read input, which the model chooses; use ${CONTEXT_PATHS}`;
  if (!source || !isContextPath(source)) return `is ${show(text)}; use ${CONTEXT_PATHS}`;
  if (source.steps.includes(EACH)) return "must name one value; to compare with a list, drop [*] and use in";
  const takesText = ["/folder", "host"].some((sample) => operator.operand(sample) !== undefined);
  if (TEXT_FIELDS.includes(source.text) && !takesText) {
    return `${source.text} is a string, but ${op} takes ${operator.takes}`;
  }
  return undefined;
}

function valueFault(value: unknown, operator: Operator, op: string, path: Path | undefined): string | undefined {
  const operand = operator.operand(value);
  if (operand === undefined) {
    const fault = operator.fault?.(value);
    return `is ${show(value)}, but ${op} takes ${operator.takes}${fault ? ` (${fault})` : ""}`;
  }
  if (path && TEXT_FIELDS.includes(path.text) && !operator.fieldTypes(operand).includes("string")) {
    return `${path.text} is a string, so ${op} ${show(value)} could never hold; compare it with a string`;
  }
  return undefined;
}
