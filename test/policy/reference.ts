import type { AgentContext, Condition, Role, RoleEntry } from "../../policy/index.ts";

// The rules of docs/permissions.md, written as plainly as possible and sharing no code with the engine.

export const entryOf = (entry: RoleEntry) => (typeof entry === "string" ? { tool: entry } : entry);

export function selects(selector: string, tool: string): boolean {
  const wanted = selector.split(/[:.]/);
  const segments = tool.split(/[:.]/);
  if (wanted.at(-1) !== "*") return selector === tool;
  return wanted.slice(0, -1).every((segment, index) => segment === segments[index]);
}

export function referenceAllows(roles: Role[], tool: string, input: unknown, context: AgentContext): boolean {
  const matching = (entries: RoleEntry[] = []) => entries.map(entryOf).filter((entry) => selects(entry.tool, tool));
  if (roles.some((role) => matching(role.deny).length > 0)) return false;
  const entries = roles.flatMap((role) => matching(role.allow));
  return entries.some(({ where = [] }) => where.every((condition) => holds(condition, { input, ...context })));
}

function holds({ path, op, value, valueFrom }: Condition, world: object): boolean {
  const operand = valueFrom ? (read(world, valueFrom.split("."))?.[0] ?? undefined) : value;
  const fields = read(world, path.replaceAll("[*]", ".*").split("."));
  return operand !== undefined && fields !== undefined && fields.every((field) => operators[op](field, operand));
}

function read(value: any, [key, ...rest]: string[]): unknown[] | undefined {
  if (key === undefined) return [value];
  if (key === "*") {
    const items = kind(value) === "array" ? value.map((item: unknown) => read(item, rest)) : [];
    return items.length > 0 && !items.includes(undefined) ? items.flat() : undefined;
  }
  if (value === undefined || value === null) return read(undefined, rest);
  return kind(value) === "object" ? read(Object.hasOwn(value, key) ? value[key] : undefined, rest) : undefined;
}

const kind = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const alike = (field: unknown, value: unknown) => kind(field) === kind(value) && typeof value !== "object";
const numbers = (field: unknown, value: unknown) => kind(field) === "number" && kind(value) === "number";
const strings = (field: unknown, value: unknown) => kind(field) === "string" && kind(value) === "string";

function segmentsOf(path: string): string[] {
  const kept: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "..") kept.pop();
    else if (segment !== "" && segment !== ".") kept.push(segment);
  }
  return kept;
}

function isOnHost(url: string, listed: string): boolean {
  const host = /^https?:/.test(url) ? new URL(url).hostname : "";
  return listed.startsWith("*.") ? host.endsWith(listed.slice(1)) : host === listed;
}

const operators: Record<Condition["op"], (field: any, value: any) => boolean> = {
  eq: (field, value) => field === value && (value === null || alike(field, value)),
  ne: (field, value) => alike(field, value) && field !== value,
  in: (field, list) => kind(list) === "array" && list.includes(field),
  not_in: (field, list) =>
    kind(list) === "array" && list.some((value: unknown) => alike(field, value)) && !list.includes(field),
  lt: (field, value) => numbers(field, value) && field < value,
  lte: (field, value) => numbers(field, value) && field <= value,
  gt: (field, value) => numbers(field, value) && field > value,
  gte: (field, value) => numbers(field, value) && field >= value,
  starts_with: (field, value) => strings(field, value) && field.startsWith(value),
  ends_with: (field, value) => strings(field, value) && field.endsWith(value),
  contains: (field, value) => strings(field, value) && field.includes(value),
  matches: (field, value) => strings(field, value) && new RegExp(`^(?:${value})$`).test(field),
  under: (field, value) =>
    strings(field, value) &&
    field.startsWith("/") &&
    segmentsOf(value).every((segment, index) => segment === segmentsOf(field)[index]),
  host: (field, list) => kind(field) === "string" && [list].flat().some((listed) => isOnHost(field, listed)),
  exists: (field, value) => (field !== undefined) === value,
};
