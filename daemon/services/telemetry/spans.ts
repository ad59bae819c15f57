/** A turn's events as spans, named as OpenTelemetry's conventions for generative AI name them. None holds a body. */

import { type Attributes, SpanKind } from "@opentelemetry/api";
import type { Event } from "../../../actors/events.ts";
import type { Usage } from "../../../actors/records.ts";
import type { FrozenModel } from "../../../policy/model-entry.ts";
import type { Snapshot } from "../../../policy/snapshot.ts";
import { shortName } from "../../../policy/tool-names.ts";
import type { EndedTurn } from "./signals.ts";

export interface SpanPlan {
  name: string;
  kind: SpanKind;
  from: string;
  to: string;
  /** One with `error.type` is marked as failed. */
  attributes: Attributes;
}

/** The conventions name a provider by the API that it speaks. */
const providerOf = ({ api }: FrozenModel) => (api === "script" ? "writ" : api === "anthropic" ? api : "openai");

const modelAttributes = (model: FrozenModel | null | undefined): Attributes =>
  model ? { "gen_ai.provider.name": providerOf(model), "gen_ai.request.model": model.model } : {};

const usageAttributes = (usage: Usage): Attributes => ({
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
  "writ.usage.usd": usage.usd,
});

export function turnSpan(turn: EndedTurn, workspaceId: string, snapshot: Snapshot | undefined): SpanPlan {
  const agentName = snapshot?.claims.agentName;
  return {
    name: agentName === undefined ? "invoke_agent" : `invoke_agent ${agentName}`,
    kind: SpanKind.INTERNAL,
    from: turn.createdAt,
    to: turn.endedAt,
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.id": turn.agentId,
      "gen_ai.agent.name": agentName,
      "gen_ai.conversation.id": turn.threadId,
      ...modelAttributes(snapshot?.config.model),
      ...usageAttributes(turn.usage),
      "error.type": turn.error?.code,
      "writ.workspace.id": workspaceId,
      "writ.turn.id": turn.id,
      "writ.turn.trigger": turn.trigger,
      "writ.turn.status": turn.status,
    },
  };
}

type ModelEvent = Event<"model.responded" | "model.failed" | "thread.compacted">;

function modelSpan({ claims, config: { model } }: Snapshot, from: string, event: ModelEvent): SpanPlan {
  const server = URL.parse(model?.baseUrl ?? "");
  return {
    name: `chat ${model?.model}`,
    kind: model?.api === "script" ? SpanKind.INTERNAL : SpanKind.CLIENT,
    from,
    to: event.at,
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.conversation.id": claims.threadId,
      ...modelAttributes(model),
      ...usageAttributes(event.data.usage),
      "server.address": server?.hostname,
      "server.port": server ? Number(server.port || (server.protocol === "https:" ? 443 : 80)) : undefined,
      "error.type": event.type === "model.failed" ? event.data.kind : undefined,
    },
  };
}

function toolSpan({ config }: Snapshot, called: Event<"tool.called"> | undefined, returned: Event<"tool.returned">) {
  const { callId, tool, status } = returned.data;
  // The name of a tool that the agent cannot find is whatever the model wrote.
  const name = config.tools.some(({ id }) => id === tool) ? shortName(tool) : "unknown";
  return {
    name: `execute_tool ${name}`,
    kind: SpanKind.INTERNAL,
    from: (called ?? returned).at,
    to: returned.at,
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.id": callId,
      "error.type": status === "ok" ? undefined : status,
      "writ.call.verdict": called?.data.decision.verdict,
    },
  };
}

function waitSpan(opened: Event<"wait.opened">, { at, data }: Event<"wait.resolved">): SpanPlan {
  const attributes = { "gen_ai.tool.call.id": data.callId, "writ.wait.outcome": data.outcome };
  return { name: `wait ${opened.data.kind}`, kind: SpanKind.INTERNAL, from: opened.at, to: at, attributes };
}

/** A request to a model leaves one event, at its end. It began when the event before it was written. */
export function stepSpans(snapshot: Snapshot, events: Event[]): SpanPlan[] {
  const spans: SpanPlan[] = [];
  const calls = new Map<string, Event<"tool.called">>();
  const waits = new Map<string, Event<"wait.opened">>();
  let previousAt = "";
  for (const event of events) {
    if (event.type === "tool.called") calls.set(event.data.callId, event);
    else if (event.type === "tool.returned") spans.push(toolSpan(snapshot, calls.get(event.data.callId), event));
    else if (event.type === "wait.opened") waits.set(event.data.waitId, event);
    else if (event.type === "wait.resolved") {
      const opened = waits.get(event.data.waitId);
      if (opened) spans.push(waitSpan(opened, event));
    } else if (event.type === "model.responded" || event.type === "model.failed" || event.type === "thread.compacted") {
      spans.push(modelSpan(snapshot, previousAt, event));
    }
    if (event.type !== "turn.stopping") previousAt = event.at;
  }
  return spans;
}
