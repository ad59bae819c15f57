/** Decides a list of calls, as a turn would, and holds each verdict against the one that is expected. */

import Type, { type Static } from "typebox";
import type { Evaluate } from "../../../actors/ports.ts";
import type { FrozenConfig } from "../../../policy/frozen-config.ts";
import { didYouMean } from "../../../policy/problem.ts";
import { toolId } from "../../../policy/selector.ts";
import { shortName, toolIdFor } from "../../../policy/tool-names.ts";
import type { Caller } from "../../caller.ts";
import { catalogOf } from "../../control/catalog.ts";
import type { Control } from "../../control/control.ts";
import { resolveConfig } from "../../control/freeze.ts";
import { type Agent, agents } from "../../control/kinds/agents.ts";
import { toolsets } from "../../control/kinds/toolsets.ts";
import { CheckBody, checkCall, ThreadFacts } from "../../control/permissions.ts";
import type { Records } from "../../control/records.ts";
import { describedTools, loadError } from "../../control/toolset-tools.ts";
import { VERDICTS } from "../calls/search.ts";
import { assumptionNote, type Proposal, rehearse } from "./proposal.ts";

const Outcome = Type.Enum([...VERDICTS, "invalid"], { description: "`invalid`: the input does not fit the tool" });

const PolicyTest = Type.Object(
  {
    name: Type.Optional(Type.String()),
    agent: Type.Optional(Type.String()),
    ...CheckBody.properties,
    thread: Type.Optional(ThreadFacts),
    expect: Outcome,
    reason: Type.Optional(Type.String({ description: "Text that the verdict's reason must contain" })),
  },
  { additionalProperties: false },
);
type PolicyTest = Static<typeof PolicyTest>;

export const PolicyTests = Type.Object({
  agent: Type.Optional(Type.String({ description: "For the tests that name none" })),
  tests: Type.Array(PolicyTest, { minItems: 1, maxItems: 10_000 }),
});
export type PolicyTests = Static<typeof PolicyTests>;

const TestResult = Type.Object({
  name: Type.String(),
  passed: Type.Boolean(),
  expected: Outcome,
  verdict: Type.Union([Outcome, Type.Null()], { description: "Null when the agent or the tool does not exist" }),
  reason: Type.String(),
});
type TestResult = Static<typeof TestResult>;

export const TestReport = Type.Object({
  passed: Type.Integer(),
  failed: Type.Integer(),
  results: Type.Array(TestResult, { description: "In the order of the tests" }),
  notes: Type.Array(Type.String()),
});
export type TestReport = Static<typeof TestReport>;

async function subjectsOf(records: Records, names: Set<string>) {
  const found = new Map<string, { agent: Agent; config: FrozenConfig }>();
  const catalog = await catalogOf(records);
  for (const name of names) {
    const agent = await records.find(agents, name);
    if (agent) found.set(name, { agent, config: (await resolveConfig(agent, records)).config });
  }
  // A tool that its toolset leaves out is in no catalog, and yet it is worth a test that it stays out.
  const known = new Set(catalog.keys());
  const notes: string[] = [];
  for (const toolset of await records.all(toolsets)) {
    for (const { name } of await describedTools(toolset, records)) known.add(toolId("workspace", toolset.name, name));
    const error = loadError(toolset, records);
    if (error) notes.push(`The toolset ${toolset.name} did not load: ${error.message}`);
  }
  return { found, catalog, known, notes, agentNames: (await records.all(agents)).map(({ name }) => name) };
}

async function decide(
  test: PolicyTest & { agent: string },
  { found, catalog, known, agentNames }: Awaited<ReturnType<typeof subjectsOf>>,
  evaluate: Evaluate,
): Promise<Pick<TestResult, "verdict" | "reason">> {
  if (test.agent === "") return { verdict: null, reason: "It names no agent. Give it one, or put one beside `tests`" };
  const subject = found.get(test.agent);
  if (!subject)
    return { verdict: null, reason: `There is no agent ${test.agent}${didYouMean(test.agent, agentNames)}` };
  const { agent, config } = subject;
  const circumstances = { agentId: agent.id, agentName: agent.name, ...test.thread, trigger: test.trigger ?? "api" };
  const result = await checkCall(config, circumstances, test, { evaluate, catalog: async () => catalog });
  // A misspelt tool or field would be denied too, and its test would then pass whatever the roles say.
  if (!known.has(result.tool)) {
    const name = shortName(result.tool);
    return { verdict: null, reason: `There is no tool ${name}${didYouMean(name, [...known].map(shortName))}` };
  }
  const isInvalid = result.invalid && (result.allowed || test.expect !== "deny");
  return { verdict: isInvalid ? "invalid" : result.verdict, reason: result.reason };
}

export async function runPolicyTests(
  { control, evaluate }: { control: Control; evaluate: Evaluate },
  caller: Caller,
  { agent: usual, tests: given, ...proposal }: PolicyTests & Proposal,
): Promise<TestReport> {
  const tests = given.map(({ agent = usual ?? "", ...test }) => ({ ...test, agent }));
  const { subjects, assumed } = await rehearse(control, caller, proposal, async ({ records, apply }) => ({
    assumed: await apply(tests.map(({ tool }) => toolIdFor(tool))),
    subjects: await subjectsOf(records, new Set(tests.map(({ agent }) => agent))),
  }));
  const results: TestResult[] = [];
  for (const test of tests) {
    const { agent, tool, input = {}, expect: expected } = test;
    const { verdict, reason } = await decide(test, subjects, evaluate);
    const passed = verdict === expected && reason.includes(test.reason ?? "");
    results.push({ name: test.name ?? `${agent} ${tool} ${JSON.stringify(input)}`, passed, expected, verdict, reason });
  }
  const passed = results.filter((result) => result.passed).length;
  return {
    passed,
    failed: results.length - passed,
    results,
    notes: [...subjects.notes, ...assumed.map(assumptionNote)],
  };
}
