import Type from "typebox";
import { authorize } from "../../api/auth.ts";
import { whenOver } from "../../api/delivery.ts";
import { sendJsonLines, wantsJsonLines } from "../../api/json-lines.ts";
import { agentRoutes, type Route, route } from "../../api/route.ts";
import type { Caller } from "../../caller.ts";
import { configOf } from "../../control/agent-routes.ts";
import { WorkspaceFile } from "../../control/apply.ts";
import { catalogOf } from "../../control/catalog.ts";
import { IN_DOCUMENT } from "../../control/kinds/toolsets.ts";
import { Period, periodOf } from "../calls/routes.ts";
import type { Services } from "../services.ts";
import { LintReport, lintWorkspace } from "./lint.ts";
import { PolicyTests, runPolicyTests, TestReport } from "./policy-tests.ts";
import { Proposal } from "./proposal.ts";
import { Suggestion, suggestRole } from "./suggest.ts";
import { startWhatIf, WhatIfReport } from "./what-if.ts";

const CLOSED = { additionalProperties: false };

/** Rehearsing a file may fetch documents under the workspace's credentials, just as applying it does. */
function checkMayPropose(caller: Caller, { file }: Proposal): Caller {
  if (file !== undefined) authorize(caller, { access: ["configure"] });
  return caller;
}

async function* singly<Value>(values: AsyncIterable<Value>): AsyncGenerator<Value[]> {
  for await (const value of values) yield [value];
}

export function analysisRoutes(services: Services): Route[] {
  const { control, store, admission } = services;
  return [
    route({
      method: "POST",
      path: "/v1/policy/lint",
      summary: "Find rules that cannot act as meant, in the workspace as it stands or as a file would leave it",
      access: ["read", "configure"],
      body: Proposal,
      mayRound: IN_DOCUMENT,
      reply: LintReport,
      handle: async ({ caller, body }) => lintWorkspace(control, checkMayPropose(caller, body), body),
    }),
    route({
      method: "POST",
      path: "/v1/policy/test",
      summary: "Hold calls to their expected verdicts, in the workspace as it stands or as a file would leave it",
      access: ["read", "configure"],
      body: Type.Object({ ...PolicyTests.properties, ...Proposal.properties }, CLOSED),
      mayRound: IN_DOCUMENT,
      reply: TestReport,
      handle: async ({ caller, body }) => runPolicyTests(services, checkMayPropose(caller, body), body),
    }),
    route({
      method: "POST",
      path: "/v1/policy/what-if",
      summary: "The access and the recorded verdicts that a file would change; with progress, as application/x-ndjson",
      access: ["read"],
      body: Type.Object({ ...Proposal.properties, file: WorkspaceFile, ...Period.properties }, CLOSED),
      mayRound: IN_DOCUMENT,
      reply: WhatIfReport,
      async handle({ caller, body, reply }) {
        const lines = await startWhatIf(services, checkMayPropose(caller, body), body, periodOf(body));
        if (wantsJsonLines(reply)) return sendJsonLines(reply, singly(lines));
        for await (const line of lines) {
          if ("report" in line) return line.report;
          if (reply.raw.destroyed) break;
        }
        return undefined;
      },
    }),
    agentRoutes(control)({
      method: "GET",
      path: "/suggested-role",
      summary: "The narrowest role that allows every call that the agent was allowed to make",
      access: ["read"],
      query: Period,
      reply: Suggestion,
      async handle({ agent, address, query, reply }) {
        const [{ id, name }, { workspaceId }] = [agent, address];
        const config = await configOf(admission, { agent, address });
        const policy = { agent: { id, name }, identity: config.identity, config };
        const catalog = await catalogOf(control.records(workspaceId));
        const gone = new AbortController();
        whenOver(reply.raw, () => gone.abort());
        return suggestRole(store.durable, policy, catalog, { workspaceId, ...periodOf(query) }, gone.signal);
      },
    }),
  ];
}
