import fc from "fast-check";
import type { AgentContext, Condition, Role, RoleEntry, RoleRules } from "../../policy/index.ts";

// The world is small on purpose, so that generated rules and calls meet often.

/** `POLICY_RUNS=50` makes every property run 50 times as long. */
export const runs = (count: number) => ({ seed: 7420, numRuns: count * Number(process.env.POLICY_RUNS ?? 1) });

const one = fc.constantFrom;

export const NAMED_TOOLS = [
  "tool:builtin:web.fetch",
  "tool:builtin:web.search",
  "tool:builtin:memory.get",
  "tool:workspace:webhook.send",
  "tool:workspace:billing.refund",
];
/** No selector names the last three: they stand for tools that are added later. */
export const TOOLS = [...NAMED_TOOLS, "tool:builtin:web.post", "tool:builtin:webs.get", "tool:workspace:billing.a.b"];
export const catalog = new Map(NAMED_TOOLS.map((id) => [id, { input: {} }]));

const SELECTORS = [
  ...NAMED_TOOLS,
  "tool:builtin:web.*",
  "tool:builtin:*",
  "tool:workspace:billing.*",
  "tool:workspace:*",
  "tool:*",
];
export const selector = one(...SELECTORS);
export const denial = one(...SELECTORS.filter((text) => text.startsWith("tool:builtin:")));

const WORDS = ["eu", "uk", "eu-west", "1"];
const PATHS = ["/data", "/data/a", "/data/a/b", "/data2", "/data/../etc"];
const URLS = ["https://a.test/", "https://x.a.test/", "http://y.x.a.test", "https://a.test@b.test/"];
export const VALUES = [0, 1, 1.5, 2, 3, true, false, null, ...WORDS, ...PATHS, ...URLS];

const number = one(0, 1, 2, 3);
const word = one(...WORDS);
const scalar = fc.oneof(number, word, one<unknown>(...VALUES));
const list = <Item>(item: fc.Arbitrary<Item>, maxLength = 3) => fc.array(item, { minLength: 1, maxLength });

export function conditionOn(path: fc.Arbitrary<string>): fc.Arbitrary<Condition> {
  return fc.oneof(
    fc.record({ path, op: one("eq", "ne"), value: scalar.filter((value) => value !== null) }),
    fc.record({ path, op: one("in", "not_in"), value: list(scalar) }),
    fc.record({ path, op: one("lt", "lte", "gt", "gte"), value: number }),
    fc.record({ path, op: one("starts_with", "ends_with", "contains"), value: one("e", "eu", "u", "/data", "a") }),
    fc.record({ path, op: one("matches"), value: one("e.", "eu|uk", "[a-z-]+") }),
    fc.record({ path, op: one("under"), value: one("/", "/data", "/data/", "/data/a", "/data2") }),
    fc.record({ path, op: one("host"), value: list(one("a.test", "*.a.test", "x.a.test", "*.x.a.test", "b.test")) }),
    fc.record({ path, op: one("exists"), value: fc.boolean() }),
  );
}

const inputPath = one("input.a", "input.a", "input.b", "input.a.c", "input.a[*]", "input.b[*].c");
const contextPath = one("identity.attributes.home", "thread.subject", "agent.name");
const condition: fc.Arbitrary<Condition> = fc.oneof(
  { weight: 6, arbitrary: conditionOn(inputPath) },
  fc.record({ path: inputPath, op: one("eq", "ne", "starts_with"), valueFrom: contextPath }),
  fc.record({ path: inputPath, op: one("in", "lte"), valueFrom: one("identity.attributes.home") }),
  fc.record({ path: contextPath, op: one("eq", "ne"), value: word }),
);

export const entryWith = (item: fc.Arbitrary<Condition>): fc.Arbitrary<RoleEntry> =>
  fc.oneof(selector, { weight: 3, arbitrary: fc.record({ tool: selector, where: list(item, 2) }) });
export const entry = entryWith(condition);

export const rulesWith = (item: fc.Arbitrary<RoleEntry>): fc.Arbitrary<RoleRules> =>
  fc.record({ allow: fc.array(item, { maxLength: 4 }), deny: fc.oneof(one([]), list(denial, 2)) });
export const rules = rulesWith(entry);

export const named = (all: (RoleRules | undefined)[]): Role[] =>
  all.flatMap((each, index) => (each ? { name: `role${index}`, ...each } : []));
export const roles = fc.array(rules, { maxLength: 3 }).map(named);

const field = fc.oneof(
  { weight: 4, arbitrary: scalar },
  fc.array(scalar, { maxLength: 2 }),
  fc.record({ c: scalar }, { requiredKeys: [] }),
  list(fc.record({ c: scalar }), 2),
);
export const input = fc.record({ a: field, b: field }, { requiredKeys: [] });

export const context: fc.Arbitrary<AgentContext> = fc.record({
  agent: fc.record({ id: one("agent"), name: word }),
  identity: fc.record({
    id: one("identity"),
    name: word,
    attributes: fc.record({ home: fc.oneof(word, number, list(word)) }, { requiredKeys: [] }),
  }),
  thread: fc.record({ subject: word }, { requiredKeys: [] }),
});

/** Drawn once, since drawing costs far more than deciding. */
const INPUTS = fc.sample(input, { seed: 1, numRuns: 60 });
export const CONTEXTS = fc.sample(context, { seed: 1, numRuns: 7 });
export const CALLS = TOOLS.flatMap((tool) =>
  INPUTS.map((each, index) => [tool, each, CONTEXTS[index % CONTEXTS.length]!] as const),
);
