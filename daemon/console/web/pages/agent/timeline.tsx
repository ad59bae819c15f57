/** A turn's steps in order. All the events of one tool call make one step. */

import type { ComponentChildren } from "preact";
import type { Event } from "../../../../../actors/events.ts";
import { count } from "../../../../amounts.ts";
import { between, usd } from "../../format.ts";
import { Badge, type Tone, toneOf } from "../../ui/badge.tsx";
import { Disclosure } from "../../ui/layout.tsx";
import { Json, Plain, Preview, Prose, Time, ToolName } from "../../ui/text.tsx";
import { AnswerControls, ExactInput } from "../answer.tsx";

type CallEventType = "tool.called" | "tool.returned" | "wait.opened" | "wait.resolved";
type Call = { [Type in CallEventType]?: Event<Type> };

const Step = ({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) => (
  <li class={`step ${tone}`}>{children}</li>
);

const Remark = ({ children }: { children: string }) => (
  <p class="muted small">
    <Plain>{children}</Plain>
  </p>
);

function WaitPart({ agentId, call }: { agentId: string; call: Call }) {
  const { "wait.opened": opened, "wait.resolved": resolved } = call;
  if (resolved) {
    const { outcome, by } = resolved.data;
    const reason = "reason" in resolved.data && resolved.data.reason ? `: ${resolved.data.reason}` : "";
    const after = opened ? ` after ${between(opened.at, resolved.at)}` : "";
    return (
      <Remark>
        {outcome === "expired" ? `The wait ended${after}` : `It was ${outcome} by ${by}${after}${reason}`}
      </Remark>
    );
  }
  if (opened === undefined) return null;
  const { waitId, kind, tool, input, message, expiresAt } = opened.data;
  if (kind === "timer" || kind === "feed") {
    return (
      <p class="muted small">
        <Plain>{message}</Plain> {expiresAt && <Time at={expiresAt} />}
      </p>
    );
  }
  return (
    <div class="stack tight asking">
      {message !== opened.data.decision?.reason && <Plain>{message}</Plain>}
      <ExactInput input={input} />
      <AnswerControls wait={{ id: waitId, kind, agentId, tool }} />
    </div>
  );
}

function CallStep({ agentId, call }: { agentId: string; call: Call }) {
  const { "tool.called": called, "tool.returned": returned, "wait.opened": opened } = call;
  const made = called?.data ?? opened?.data;
  const decision = made?.decision;
  const status = returned?.data.status ?? (opened && !call["wait.resolved"] ? "waiting" : "running");
  const summary = (
    <>
      <ToolName id={(made ?? returned?.data)?.tool ?? "a call"} />
      {decision && <Badge>{decision.verdict}</Badge>}
      {!(status === "denied" && decision?.verdict !== "ask") && <Badge>{status}</Badge>}
      {made && <Preview value={made.input} />}
      {called && returned && <span class="took">{between(called.at, returned.at)}</span>}
    </>
  );
  return (
    <Step tone={toneOf(status)}>
      <Disclosure summary={summary}>
        {() => (
          <>
            {made && <span class="label">{decision?.rewritten ? "Input, as a hook rewrote it" : "Input"}</span>}
            {made && <Json value={made.input} />}
            {returned && <span class="label">Output</span>}
            {returned && <Json value={returned.data.output} />}
            {returned?.data.artifact && (
              <Remark>{`The whole output is the artifact ${returned.data.artifact}.`}</Remark>
            )}
          </>
        )}
      </Disclosure>
      {decision && <Remark>{decision.reason}</Remark>}
      <WaitPart agentId={agentId} call={call} />
    </Step>
  );
}

function ModelStep({ event, since, isLast }: { event: Event<"model.responded">; since?: Event; isLast: boolean }) {
  const { usage, text, truncated } = event.data;
  const facts = [
    usage.inputTokens > 0 && `${count(usage.inputTokens)} tokens in, ${count(usage.outputTokens)} out`,
    usage.usd > 0 && usd(usage.usd),
    truncated && "cut off at the limit",
  ];
  return (
    <Step>
      <p class="line">
        <strong>Model call</strong>
        <span class="muted small grow">{facts.filter(Boolean).join(", ")}</span>
        {since && <span class="took">{between(since.at, event.at)}</span>}
      </p>
      {text !== "" && !isLast && <Prose>{text}</Prose>}
    </Step>
  );
}

function noteOf(event: Event): [Tone, title: string, text: string] | undefined {
  switch (event.type) {
    case "turn.started":
      return event.data.notes && ["info", "A hook added a note", event.data.notes.join("\n")];
    case "model.failed":
      return ["bad", "The model call failed", event.data.message];
    case "output.rejected":
      return ["warn", "The reply did not fit the schema", event.data.problem];
    case "thread.compacted":
      return ["info", "Earlier turns were summarised", event.data.summary];
    default:
      return undefined;
  }
}

export function Timeline({ agentId, events }: { agentId: string; events: Event[] }) {
  const calls = new Map<string, Call>();
  const steps = events.map((event, index) => {
    if (event.type === "model.responded") {
      // The text of the last reply is the turn's output, which is shown below the timeline.
      const isLast = events[index + 1]?.type === "turn.completed";
      return <ModelStep key={event.seq} event={event} since={events[index - 1]} isLast={isLast} />;
    }
    if ("callId" in event.data) {
      const known = calls.get(event.data.callId);
      const call = Object.assign(known ?? {}, { [event.type]: event });
      calls.set(event.data.callId, call);
      return !known && <CallStep key={event.seq} agentId={agentId} call={call} />;
    }
    const [tone, title, text = ""] = noteOf(event) ?? [];
    return (
      tone && (
        <Step key={event.seq} tone={tone}>
          <strong>{title}</strong>
          <Prose>{text}</Prose>
        </Step>
      )
    );
  });
  return <ol class="timeline">{steps}</ol>;
}
