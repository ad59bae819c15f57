import type { ModelFailure, ModelOptions, ModelOutcome, ModelReply, ModelRequest } from "../../../actors/model-port.ts";
import { OutboundError } from "../../../plugins/toolset.ts";
import { type Credential, redactorOf } from "../egress/credential.ts";
import type { Egress } from "../egress/egress.ts";
import { OutboundRefusal } from "../egress/refusal.ts";
import { Draft } from "./draft.ts";
import { httpFailure } from "./failure.ts";
import { readErrorBody, readStream } from "./read-stream.ts";
import type { Target } from "./target.ts";
import type { WireTranscript } from "./transcript.ts";
import { wireJson } from "./wire-api.ts";

export interface Attempt {
  egress: Egress;
  stallMs: number;
  target: Target;
  credential: Credential | undefined;
  request: ModelRequest;
  options: ModelOptions;
}

/** Each token comes wrapped in a few hundred bytes, so this is far above the limit on the reply itself. */
const MAX_STREAM_BYTES = 128 * 1024 * 1024;

function outputCap({ request, target }: Attempt): number | undefined {
  return request.maxOutputTokens ?? target.model.maxOutputTokens ?? target.api.defaultOutputTokens;
}

function bodyOf(attempt: Attempt, { json, hasCalls }: WireTranscript): string {
  const { target, request } = attempt;
  const toolless = request.tools.length === 0;
  const options = toolless ? target.toollessOptions : target.options;
  const settings = wireJson(target.api.settings({ options, maxOutputTokens: outputCap(attempt), toolless, hasCalls }));
  return settings === "{}" ? `${json}}` : `${json},${settings.slice(1)}`;
}

function conclude(draft: Draft, attempt: Attempt, transcript: WireTranscript): ModelOutcome {
  const usage = draft.finishUsage(transcript.tokens);
  if (draft.stop === undefined) draft.fail({ kind: "transient", message: "The reply broke off before its end" });
  if (draft.failure !== undefined) return { failure: { ...draft.failure, usage } };
  const text = draft.finishText();
  // Some servers report a call that the cap cut short as a finished one.
  if (draft.stop === "truncated" || draft.usage.outputTokens >= (outputCap(attempt) ?? Number.POSITIVE_INFINITY)) {
    const unfinished = draft.calls.length > 0 || text.trim() === "";
    return { reply: { text, calls: [], truncated: true, ...(unfinished && { unfinished }), usage } };
  }
  const reply: ModelReply = { text, calls: draft.finishCalls(), usage };
  // Reasoning with nothing after it is refused when it is sent back.
  const blocks = reply.calls.length > 0 || text.trim() !== "" ? draft.finishNative() : undefined;
  if (blocks !== undefined) reply.native = { model: attempt.target.model.model, prefixHash: transcript.hash, blocks };
  return { reply };
}

/** Sends one request and reads its reply. An HTTP error comes with its status. */
export async function ask(
  attempt: Attempt,
  transcript: WireTranscript,
): Promise<ModelOutcome | { failure: ModelFailure; status: number }> {
  const { egress, stallMs, target, credential, options } = attempt;
  const { api, hosts, headers, model, url } = target;
  const draft = new Draft(redactorOf(credential), options.onDelta);
  try {
    const response = await egress.send(
      { url: url.href, method: "POST", headers, body: bodyOf(attempt, transcript), signal: options.signal },
      { hosts, trustedHosts: model.trusted ? hosts : undefined, credential, maxBodyBytes: MAX_STREAM_BYTES, stallMs },
    );
    const { status } = response;
    if (status >= 300) return { failure: httpFailure(status, response.headers, await readErrorBody(response)), status };
    await readStream(response, draft, api.reader(draft), stallMs);
  } catch (error) {
    if (!(error instanceof OutboundError)) throw error;
    const kind = error instanceof OutboundRefusal || options.signal.aborted ? "rejected" : "transient";
    if (!error.sent) return { failure: { kind, message: error.message } };
    // After the model has stopped, a broken connection costs only the count of tokens.
    if (draft.stop === undefined || kind === "rejected") draft.fail({ kind, message: error.message });
  }
  return conclude(draft, attempt, transcript);
}
