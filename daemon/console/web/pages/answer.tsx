/** An open wait's exact input, and the controls that answer it. The inbox and a turn's timeline both show this. */

import { useState } from "preact/hooks";
import type { Wait } from "../../../../actors/records.ts";
import type { ResolveBody } from "../../../services/waits/routes.ts";
import { useSession } from "../session.ts";
import { Field, Form } from "../ui/form.tsx";
import { Notice, Problem } from "../ui/notices.tsx";
import { ExactJson, hasUnseen } from "../ui/text.tsx";
import { useAction } from "../use-load.ts";

interface Props {
  wait: Pick<Wait, "id" | "kind" | "agentId" | "tool">;
  onAnswered?(): void;
}

export const ExactInput = ({ input }: Pick<Wait, "input">) => (
  <>
    <ExactJson value={input} />
    {hasUnseen(JSON.stringify(input)) && (
      <Notice tone="warn">This input holds characters that would not show. Each is written out as an escape.</Notice>
    )}
  </>
);

function resultOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('The result must be JSON, such as {"ok": true}. Put text in double quotes.');
  }
}

export function AnswerControls({ wait, onAnswered }: Props) {
  const { client, can } = useSession();
  const [text, setText] = useState("");
  const isQuestion = wait.tool === "tool:builtin:wait.ask";
  const answer = useAction(async (decision?: ResolveBody["decision"]) => {
    const body = decision ? { decision, reason: text || undefined } : { result: isQuestion ? text : resultOf(text) };
    await client.agent(wait.agentId).waits.resolve(wait.id, body);
    onAnswered?.();
  });
  if (!can("approve") && !(wait.kind === "result" && can("turns"))) {
    return <p class="muted small">This session cannot answer: it lacks the scope approve.</p>;
  }
  // By the second click of a double one, another call's button may have moved into this place.
  const decide = (decision: ResolveBody["decision"]) => (click: MouseEvent) => click.detail < 2 && answer.run(decision);
  const label = isQuestion ? "Your answer" : "The result, as JSON";
  return (
    <>
      {wait.kind === "approval" ? (
        // Not a form, so that Enter in the reason decides nothing.
        <div class="answer">
          <Field label="Reason" placeholder="Reason (optional)" value={text} onChange={setText} />
          <button type="button" class="danger" disabled={answer.isBusy} onClick={decide("deny")}>
            Deny
          </button>
          <button type="button" class="primary" disabled={answer.isBusy} onClick={decide("approve")}>
            Approve
          </button>
        </div>
      ) : (
        <Form look="answer" onSubmit={() => answer.run()}>
          <Field label={label} placeholder={label} mono={!isQuestion} value={text} onChange={setText} />
          <button type="submit" class="primary" disabled={answer.isBusy || text === ""}>
            Answer
          </button>
        </Form>
      )}
      <Problem error={answer.error} />
    </>
  );
}
