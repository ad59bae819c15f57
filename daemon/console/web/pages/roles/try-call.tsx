/** Decides a call as a turn would, and runs nothing. */

import { useState } from "preact/hooks";
import { isRecord } from "../../../../../policy/json-value.ts";
import { shortName } from "../../../../../policy/tool-names.ts";
import type { TestReport } from "../../../../services/analysis/policy-tests.ts";
import { agentRows, useSession } from "../../session.ts";
import { Badge } from "../../ui/badge.tsx";
import { Field, Form } from "../../ui/form.tsx";
import { Card } from "../../ui/layout.tsx";
import { Problem } from "../../ui/notices.tsx";
import { Plain } from "../../ui/text.tsx";
import { useAction, useLoad } from "../../use-load.ts";
import { type Draft, fileOf } from "./draft.ts";

type Result = TestReport["results"][number];

function inputOf(text: string): Record<string, unknown> {
  const refusal = new Error('The input must be a JSON object, such as {"amount": 20}.');
  try {
    const input: unknown = JSON.parse(text.trim() || "{}");
    if (isRecord(input)) return input;
  } catch {
    throw refusal;
  }
  throw refusal;
}

const Verdict = ({ title, result }: { title: string; result?: Result }) =>
  result && (
    <div class="verdict" role="status">
      <p class="row spread">
        <span class="label">{title}</span>
        <Badge>{result.verdict ?? "error"}</Badge>
      </p>
      <Plain>{result.reason}</Plain>
    </div>
  );

/** With a `draft`, it also gives the verdict that the call would get once that is saved. */
export function TryCall({ agentName, draft }: { agentName?: string; draft?: Draft }) {
  const { client } = useSession();
  const [call, setCall] = useState({ agent: agentName ?? "", tool: "", input: "", subject: "" });
  const question = JSON.stringify([call, draft]);
  const [answer, setAnswer] = useState<{ question: string; results: (Result | undefined)[] }>();
  const agents = useLoad(() => agentRows(client).page({ prefix: call.agent, limit: 20 }), [call.agent]);
  const tools = useLoad(() => client.tools.all(), []);

  const check = useAction(async () => {
    const thread = call.subject ? { subject: call.subject } : undefined;
    const tests = [
      { agent: call.agent.trim(), tool: call.tool.trim(), input: inputOf(call.input), thread, expect: "allow" },
    ];
    const decide = async (file?: object) =>
      (await client.request<TestReport>("POST", "/v1/policy/test", { body: { tests, file } })).results[0];
    setAnswer({ question, results: [await decide(), draft && (await decide(fileOf(draft)))] });
  });
  const bound = (field: keyof typeof call) => ({
    titled: true,
    value: call[field],
    onChange: (text: string) => setCall({ ...call, [field]: text }),
  });
  const [asSaved, asEdited] = answer?.question === question ? answer.results : [];
  return (
    <Card title="Try a call">
      <Form look="padded stack" onSubmit={check.run}>
        {!agentName && (
          <Field label="Agent" {...bound("agent")} suggestions={agents.value?.data.map(({ name }) => name)} />
        )}
        <Field label="Tool" mono {...bound("tool")} suggestions={tools.value?.map(({ id }) => shortName(id))} />
        <Field label="Input" mono rows={3} placeholder='{"amount": 20}' {...bound("input")} />
        <Field label="Subject (optional)" {...bound("subject")} />
        <button type="submit" disabled={check.isBusy || !call.agent.trim() || !call.tool.trim()}>
          Decide, and run nothing
        </button>
        <Problem error={check.error ?? tools.error ?? agents.error} />
        <Verdict title="As saved" result={asSaved} />
        <Verdict title="With this edit" result={asEdited} />
      </Form>
    </Card>
  );
}
