type Scope = "builtin" | "workspace";

/** A tool's id, or a wildcard over whole segments. A wildcard lacks the parts that it leaves open. */
export interface Selector {
  readonly text: string;
  /** The text without a wildcard's `*`. */
  readonly prefix: string;
  readonly scope: Scope | undefined;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
}

const NAMESPACE = "[a-z0-9_-]{1,64}";
const TOOL_NAME = String.raw`[^\s*\x00-\x1f\x7f-\x9f]{1,128}`;
const SELECTOR = new RegExp(
  String.raw`^tool:(?:\*|(builtin|workspace):(?:\*|(${NAMESPACE})\.(?:\*|(${TOOL_NAME}))))$`,
  "u",
);

export const NAMESPACE_PATTERN = `^${NAMESPACE}$`;
export const TOOL_NAME_PATTERN = `^${TOOL_NAME}$`;

export function toolId(scope: Scope, namespace: string, name: string): string {
  return `tool:${scope}:${namespace}.${name}`;
}

/** A role's entry may be a bare selector. */
export const selectorOf = (entry: string | { tool: string }): string =>
  typeof entry === "string" ? entry : entry.tool;

export function parseSelector(text: string): Selector | undefined {
  const match = SELECTOR.exec(text);
  if (!match) return undefined;
  const [, scope, namespace, name] = match;
  const prefix = name === undefined ? text.slice(0, -1) : text;
  return { text, prefix, scope: scope as Scope | undefined, namespace, name };
}

/** Given another selector's text in place of an id, it tells whether this selector is at least as wide. */
export function matchesSelector(selector: Selector, tool: string): boolean {
  return selector.name === undefined ? tool.startsWith(selector.prefix) : tool === selector.text;
}

/** What two selectors both match. They nest or are disjoint, so that is the narrower of them, or nothing. */
export function overlap(left: Selector, right: Selector): Selector | undefined {
  if (matchesSelector(left, right.text)) return right;
  return matchesSelector(right, left.text) ? left : undefined;
}

/** The text of every selector that is at least as wide as this one, narrowest first. */
export function enclosingSelectors({ text, scope, namespace }: Selector): string[] {
  const texts = new Set([text]);
  if (scope && namespace) texts.add(toolId(scope, namespace, "*"));
  if (scope) texts.add(`tool:${scope}:*`);
  return [...texts.add("tool:*")];
}
