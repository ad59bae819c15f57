/** Runs a call that a turn has decided on and recorded. It is the only way to any tool. */

import type { Logger } from "pino";
import { TOO_DEEP } from "../../../actors/call-result.ts";
import { nestsTooDeeply } from "../../../actors/json-schema.ts";
import type { Action, ActionOutcome, ActionPort, ThreadAddress } from "../../../actors/ports.ts";
import { toolboxOf } from "../../../actors/toolbox.ts";
import type { ToolOutcome } from "../../../plugins/toolset.ts";
import { contextOf, type VerifiedSnapshot } from "../../../policy/snapshot.ts";
import { shortName } from "../../../policy/tool-names.ts";
import type { Control } from "../../control/control.ts";
import { toolsets } from "../../control/kinds/toolsets.ts";
import { messageOf, WritError } from "../../errors.ts";
import { type Attachments, imageOf } from "../../services/artifacts/attachments.ts";
import { typeOfImage } from "../../services/artifacts/media-types.ts";
import type { Limits } from "../../settings.ts";
import { keys } from "../../store/keys.ts";
import type { Store } from "../../store/store.ts";
import { REDACTED, type Redactor } from "../egress/redact.ts";
import { type Builtin, Outcome } from "./builtin.ts";
import type { ToolsetRuntime } from "./toolset-runtime.ts";

interface Needs {
  store: Store;
  control: Control;
  builtins: ReadonlyMap<string, Builtin>;
  runtime: ToolsetRuntime;
  attachments: Attachments;
  limits: Limits;
  log: Logger;
}

/** No request to a model holds more. */
const MAX_IMAGES = 20;

/** A secret cannot be cut out of an image, so one that holds a secret is left out. */
function imagesIn({ images = [] }: Extract<ToolOutcome, { status: "ok" }>, redactor: Redactor) {
  const kept = images.slice(0, MAX_IMAGES).flatMap(({ mediaType, base64 }) => {
    const bytes = Buffer.from(base64, "base64");
    const text = bytes.toString();
    // Egress may have cut the secret out already, which leaves a broken file.
    const heldSecret = redactor.text(text) !== text || (redactor.active && (base64 + text).includes(REDACTED));
    return heldSecret ? [] : [imageOf(bytes, typeOfImage(bytes) ?? mediaType)];
  });
  const excess = Math.max(0, images.length - MAX_IMAGES);
  const secret = images.length - excess - kept.length;
  const reasons = [
    ...(secret > 0 ? [`${secret} for holding a secret`] : []),
    ...(excess > 0 ? [`${excess} past the limit of ${MAX_IMAGES}`] : []),
  ];
  return { images: kept, omitted: reasons.length > 0 ? `Images left out: ${reasons.join(", and ")}.` : undefined };
}

export function createActionGateway({
  store,
  control,
  builtins,
  runtime,
  attachments,
  limits,
  log,
}: Needs): ActionPort {
  async function runBuiltin(tool: Builtin, snapshot: VerifiedSnapshot, action: Action, signal: AbortSignal) {
    const { workspaceId, agentId, threadId, subject } = snapshot.claims;
    const { callId, cause, input, shownBytes = limits.shownOutputBytes } = action;
    const thread = { workspaceId, agentId, threadId };
    const key = keys.outcomes(thread) + callId;
    const remembered = tool.effect === "read" ? undefined : await store.get(key);
    if (remembered !== undefined) return { status: "ok", output: JSON.parse(remembered) } as const;
    if (action.recallOnly) return { status: "cancelled", message: "" } as const;
    const once = (output: unknown) => [[key, JSON.stringify(output ?? null)] as const];
    const owner = { workspaceId, agentId, subject };
    const output = await tool.run(input, {
      snapshot,
      thread,
      owner,
      callId,
      cause,
      signal,
      shownBytes,
      once,
    });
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
    const outcome = await instance.call(name, action.input, { maxOutputBytes: limits.toolOutputBytes, ...context });
    return { version, ...(await cleaned(outcome, link.redactor, claims)) };
  }

  async function cleaned(outcome: ToolOutcome, redactor: Redactor, thread: ThreadAddress) {
    if (outcome.status !== "ok") return { status: outcome.status, message: redactor.value(outcome.message) };
    const { images, omitted } = imagesIn(outcome, redactor);
    return {
      status: outcome.status,
      output: nestsTooDeeply(outcome.output) ? TOO_DEEP : redactor.value(outcome.output),
      ...(images.length > 0 && { images: await attachments.keep(thread, images) }),
      ...(omitted !== undefined && { omitted }),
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
    spill: ({ claims }, callId, text) => attachments.spill(claims, callId, text),
  };
}
