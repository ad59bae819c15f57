/** Runs a call that a turn has decided on and recorded. It is the only way to any tool. */

import type { Logger } from "pino";
import { TOO_DEEP } from "../../../actors/call-result.ts";
import { nestsTooDeeply } from "../../../actors/json-schema.ts";
import type { Action, ActionOutcome, ActionPort } from "../../../actors/ports.ts";
import { toolboxOf } from "../../../actors/toolbox.ts";
import type { ToolOutcome } from "../../../plugins/toolset.ts";
import { contextOf, type VerifiedSnapshot } from "../../../policy/snapshot.ts";
import { shortName } from "../../../policy/tool-names.ts";
import type { Control } from "../../control/control.ts";
import { toolsets } from "../../control/kinds/toolsets.ts";
import { messageOf, WritError } from "../../errors.ts";
import type { Limits } from "../../settings.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { type Builtin, Outcome } from "./builtin.ts";
import type { ToolsetRuntime } from "./toolset-runtime.ts";

interface Needs {
  store: Store;
  control: Control;
  builtins: ReadonlyMap<string, Builtin>;
  runtime: ToolsetRuntime;
  limits: Limits;
  log: Logger;
}

export function createActionGateway({ store, control, builtins, runtime, limits, log }: Needs): ActionPort {
  async function runBuiltin(tool: Builtin, snapshot: VerifiedSnapshot, action: Action, signal: AbortSignal) {
    const { workspaceId, agentId, threadId, subject } = snapshot.claims;
    const { callId, cause, input } = action;
    const thread = { workspaceId, agentId, threadId };
    const key = keys.outcomes(thread) + callId;
    const remembered = tool.effect === "read" ? undefined : await store.get(key);
    if (remembered !== undefined) return { status: "ok", output: JSON.parse(remembered) } as const;
    if (action.recallOnly) return { status: "cancelled", message: "" } as const;
    const once = (output: unknown) => [[key, JSON.stringify(output ?? null)] as const];
    const owner = { workspaceId, agentId, subject };
    const output = await tool.run(input, { snapshot, thread, owner, callId, cause, signal, once });
    return output instanceof Outcome ? output.value : ({ status: "ok", output } as const);
  }

  async function runToolset(snapshot: VerifiedSnapshot, action: Action, signal: AbortSignal): Promise<ActionOutcome> {
    const { claims, config } = snapshot;
    const [namespace = "", ...rest] = shortName(action.tool).split(".");
    const name = rest.join(".");
    const frozen = config.toolsets.find((toolset) => toolset.name === namespace);
    const toolset = frozen && (await control.records(claims.workspaceId).find(toolsets, frozen.id));
    if (!toolset || toolset.kind !== frozen.kind)
      return { status: "error", message: `The toolset ${namespace} has been removed.` };
    if (toolset.kind === "client") {
      const seconds = toolset.tools?.find((tool) => tool.name === name)?.timeoutSeconds;
      return { status: "wait", kind: "result", message: `The application is to run ${namespace}.${name}`, seconds };
    }
    const ready = await runtime.ready(claims.workspaceId, toolset, config.identity.id).catch(messageOf);
    if (typeof ready === "string") return { status: "error", message: ready };
    if (signal.aborted) return { status: "cancelled", message: "" };
    const { instance, link, version } = ready;
    const { agent, identity, thread } = contextOf(snapshot);
    const context = {
      agent,
      identity,
      thread,
      config: toolset.config ?? {},
      idempotencyKey: action.callId,
      link,
      signal,
    };
    const outcome = await instance.call(name, action.input, { ...context, maxOutputBytes: limits.toolOutputBytes });
    return { ...(await cleaned(outcome, link.redactor)), version };
  }

  async function cleaned(outcome: ToolOutcome, redactor: { value<Value>(value: Value): Value }) {
    if (outcome.status !== "ok") return { status: outcome.status, message: redactor.value(outcome.message) };
    return {
      status: outcome.status,
      output: nestsTooDeeply(outcome.output) ? TOO_DEEP : redactor.value(outcome.output),
    };
  }

  return {
    async run(snapshot, action, signal) {
      const tool = toolboxOf(snapshot.config).find(action.tool);
      if (tool?.id !== action.tool) return { status: "denied", message: "The turn's snapshot does not hold this tool" };
      try {
        const builtin = builtins.get(tool.id);
        return await (builtin ? runBuiltin(builtin, snapshot, action, signal) : runToolset(snapshot, action, signal));
      } catch (error) {
        if (error instanceof WritError)
          return { status: error.code === "forbidden" ? "denied" : "error", message: error.message };
        log.error({ err: error, tool: tool.id }, "A tool call met a fault");
        return { status: tool.local ? "error" : "interrupted", message: "Writ met a fault of its own" };
      }
    },
    spill: async () => undefined,
  };
}
