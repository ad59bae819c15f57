import { type ParsedCondition, parseCondition } from "./conditions.ts";
import { type HostPattern, listedBy } from "./host-list.ts";
import { isScalar, type JsonType, type Scalar } from "./json-value.ts";
import type { OperatorName } from "./operators.ts";
import { EACH, type Path } from "./path.ts";

// Every answer here is sound and may be incomplete: `true` is a proof, and `false` only says that none was found.
// What is proved of one field holds at a `[*]` too, since there the conditions hold for each item alike.

type Conditions = readonly ParsedCondition[];

const UPPER_BOUNDS: readonly OperatorName[] = ["lt", "lte"];
const LOWER_BOUNDS: readonly OperatorName[] = ["gt", "gte"];
/** An agent may have written both sides, so the work that a proof may take is bounded. */
const MAX_STEPS = 16_384;
const MAX_CASES = 64;
const PATTERN_BUDGET_DIVISOR = 1024;

/** Whether every call that passes `premises` passes all the conditions of at least one alternative. */
export function impliesAny(premises: Conditions, alternatives: readonly Conditions[]): boolean {
  const direct = (known: Conditions) => alternatives.some((goals) => impliesAll(known, goals));
  if (direct(premises)) return true;
  if (countValues(premises) > MAX_CASES) return false;
  return premises.some((premise) => casesOf(premise)?.every((each) => direct([each, ...premises])));
}

export function impliesAll(premises: Conditions, goals: Conditions): boolean {
  const steps = countValues(premises) * goals.length + countValues(goals) * premises.length;
  return steps <= MAX_STEPS && goals.every((goal) => implies(premises, goal));
}

/** A path on which the conditions cannot all hold, if one is found. */
export function findContradiction(conditions: Conditions): Path | undefined {
  if (countValues(conditions) * conditions.length > MAX_STEPS) return undefined;
  return conditions.find((parsed) => {
    if (demandsAbsence(parsed)) return demandsPresence(conditions, parsed.path);
    const known = fixedOn(conditions, parsed.path);
    if (parsed.source) return false;
    if (possibleTypes(parsed, known).length === 0 || possibleValues(known)?.length === 0) return true;
    return known.some((other) => excludes(parsed, other));
  })?.path;
}

export function isUpperBound({ condition }: ParsedCondition): boolean {
  return UPPER_BOUNDS.includes(condition.op);
}

export function isLowerBound({ condition }: ParsedCondition): boolean {
  return LOWER_BOUNDS.includes(condition.op);
}

/** Splits `in` into an `eq` for each value. Not at a `[*]`, where the items may each take a different one. */
function casesOf(parsed: ParsedCondition): ParsedCondition[] | undefined {
  const { op, path } = parsed.condition;
  if (op !== "in" || parsed.source || parsed.path.steps.includes(EACH)) return undefined;
  return listedValues(parsed).map((value) => parseCondition({ path, op: "eq", value }));
}

function countValues(conditions: Conditions): number {
  return conditions.reduce((sum, { condition: { value } }) => sum + (Array.isArray(value) ? value.length : 1), 0);
}

function implies(premises: Conditions, goal: ParsedCondition): boolean {
  if (premises.some((premise) => isSame(premise, goal))) return true;
  if (goal.source || demandsAbsence(goal)) return false;
  if (goal.condition.op === "exists") return demandsPresence(premises, goal.path);
  const known = fixedOn(premises, goal.path);
  const values = possibleValues(known);
  if (values) return isAffordable(goal, values) && values.every((value) => passes(value, goal));
  if (goal.condition.op === "ne" || goal.condition.op === "not_in") return avoids(known, goal);
  return known.some((premise) => narrows(premise, goal));
}

function isSame(left: ParsedCondition, right: ParsedCondition): boolean {
  if (left.path.text !== right.path.text || left.operator !== right.operator) return false;
  return left.source?.text === right.source?.text && left.condition.value === right.condition.value;
}

function fixedOn(conditions: Conditions, path: Path): Conditions {
  return conditions.filter((parsed) => parsed.path.text === path.text && !parsed.source);
}

function passes(value: unknown, { operator, operand }: ParsedCondition): boolean {
  return operator.holds(value, operand) === true;
}

/** A pattern is taken to let everything by, which can only lose a proof, and spares running it. */
function mayPass(value: Scalar, known: Conditions): boolean {
  return known.every((premise) => premise.operator.maxCharacters !== undefined || passes(value, premise));
}

function isAffordable({ operator, operand }: ParsedCondition, values: readonly Scalar[]): boolean {
  if (!operator.maxCharacters) return true;
  return values.join("").length * PATTERN_BUDGET_DIVISOR <= operator.maxCharacters(operand);
}

function demandsAbsence({ condition }: ParsedCondition): boolean {
  return condition.op === "exists" && condition.value === false;
}

/** A field is present whenever something inside it is. */
function demandsPresence(conditions: Conditions, { root, steps }: Path): boolean {
  return conditions.some(({ condition, path }) => {
    if (condition.op === "exists" && condition.value !== true) return false;
    return path.root === root && steps.every((step, index) => step === path.steps[index]);
  });
}

function listedValues({ condition }: ParsedCondition): Scalar[] {
  return (Array.isArray(condition.value) ? condition.value : [condition.value]).filter(isScalar);
}

function possibleTypes({ operator, operand }: ParsedCondition, known: Conditions): JsonType[] {
  const allowedBy = known.map((premise) => premise.operator.fieldTypes(premise.operand));
  return operator.fieldTypes(operand).filter((type) => allowedBy.every((types) => types.includes(type)));
}

/** A list that holds every value that the field can have, when there is a finite one. */
function possibleValues(known: Conditions): Scalar[] | undefined {
  const listing = known.find(({ condition }) => condition.op === "eq" || condition.op === "in");
  const isTiny = known[0] && possibleTypes(known[0], known).every((type) => type === "boolean" || type === "null");
  if (!listing && !isTiny) return undefined;
  return (listing ? listedValues(listing) : [true, false, null]).filter((value) => mayPass(value, known));
}

/** `ne` and `not_in` hold once the field has a fitting type and cannot be any of their values. */
function avoids(known: Conditions, goal: ParsedCondition): boolean {
  const fitting = goal.operator.fieldTypes(goal.operand);
  if (!known[0] || !possibleTypes(known[0], known).every((type) => fitting.includes(type))) return false;
  return listedValues(goal).every((value) => !mayPass(value, known));
}

/** For two conditions with fixed values on one field. */
function narrows(premise: ParsedCondition, goal: ParsedCondition): boolean {
  const { op, value } = premise.condition;
  if ((isUpperBound(goal) && isUpperBound(premise)) || (isLowerBound(goal) && isLowerBound(premise))) {
    return passes(value, goal) || (value === goal.condition.value && !passes(value, premise));
  }
  switch (goal.condition.op) {
    case "starts_with":
    case "ends_with":
    case "under":
      return op === goal.condition.op && passes(value, goal);
    case "contains":
      return (op === "contains" || op === "starts_with" || op === "ends_with") && passes(value, goal);
    case "host":
      return op === "host" && hostsOf(premise).every(listedBy(hostsOf(goal)));
    default:
      return false;
  }
}

/** The other half of `narrows`: whether no value passes both. */
function excludes(left: ParsedCondition, right: ParsedCondition): boolean {
  if (isUpperBound(left) && isLowerBound(right)) {
    return !passes(right.condition.value, left) || !passes(left.condition.value, right);
  }
  if (left === right || left.operator !== right.operator) return false;
  switch (left.condition.op) {
    case "starts_with":
    case "ends_with":
    case "under":
      return !narrows(left, right) && !narrows(right, left);
    case "host":
      return areDisjoint(hostsOf(left), hostsOf(right));
    default:
      return false;
  }
}

function areDisjoint(left: readonly HostPattern[], right: readonly HostPattern[]): boolean {
  const onAnyPort = (patterns: readonly HostPattern[]) => patterns.map((pattern) => ({ ...pattern, port: undefined }));
  return !left.some(listedBy(onAnyPort(right))) && !right.some(listedBy(onAnyPort(left)));
}

function hostsOf({ operand }: ParsedCondition): readonly HostPattern[] {
  return operand as HostPattern[];
}
