import { type Condition, compileAccess, type Role, type RoleEntry } from "../../policy/index.ts";
import { report } from "./harness.ts";

// 8 roles of 32 allows and 32 denies over 600 tools, a third of the allows with 1 to 3 conditions, and 10,000 mixed
// requests. It uses only what other engines can say too: whole ids, integers, and each field always present.

export interface Request {
  tool: string;
  input: { region: string; amount: number; channel: string };
}

const REGIONS = ["eu", "uk", "us", "ap"];
const CHANNELS = ["web", "mail", "phone"];

let state = 1;
function below(bound: number): number {
  state = (state * 48_271) % 2_147_483_647;
  return state % bound;
}
const pick = <Item>(items: readonly Item[]) => items[below(items.length)]!;
const times = <Item>(count: number, make: (index: number) => Item) => Array.from({ length: count }, (_, i) => make(i));

const builtins = times(300, (index) => `tool:builtin:group${index % 30}.action${index}`);
export const tools = [...builtins, ...times(300, (index) => `tool:workspace:set${index % 30}.action${index}`)];

function allowEntry(index: number): RoleEntry {
  if (index % 3 !== 0) return pick(tools);
  const where: Condition[] = [
    { path: "input.region", op: "eq", value: pick(REGIONS) },
    { path: "input.amount", op: "lte", value: 100 + below(900) },
    { path: "input.channel", op: "in", value: CHANNELS.toSpliced(below(CHANNELS.length), 1) },
  ];
  return { tool: pick(tools), where: where.slice(0, 1 + below(3)) };
}

export const roles: Role[] = times(8, (index) => ({
  name: `role${index}`,
  allow: times(32, allowEntry),
  deny: times(32, () => pick(builtins)),
}));

const granted = roles.flatMap(({ allow }) => allow.map((entry) => (typeof entry === "string" ? entry : entry.tool)));

/** Half name a tool that some entry allows, and half any tool. They pass through JSON, as a real call does. */
export const requests: Request[] = JSON.parse(
  JSON.stringify(
    times(10_000, (index) => ({
      tool: pick(index % 2 === 0 ? granted : tools),
      input: { region: pick(REGIONS), amount: below(1000), channel: pick(CHANNELS) },
    })),
  ),
);

/** The median of several passes over the requests, with how many were allowed, which engines must agree on. */
export function measure(decide: (request: Request) => boolean, passes = 101) {
  let allowed = 0;
  const timings = times(passes, () => {
    allowed = 0;
    const start = process.hrtime.bigint();
    for (const request of requests) if (decide(request)) allowed++;
    return Number(process.hrtime.bigint() - start) / requests.length;
  });
  return { nanoseconds: timings.sort((left, right) => left - right)[passes >> 1]!, allowed };
}

export default function () {
  const access = compileAccess(roles);
  report("allows", measure(({ tool, input }) => access.allows(tool, input)).nanoseconds, "ns");
  report("explain", measure(({ tool, input }) => access.explain(tool, input).allowed).nanoseconds, "ns");
}
