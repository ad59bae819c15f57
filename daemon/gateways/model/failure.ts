import type { ModelFailure } from "../../../actors/model-port.ts";

/** Servers put these at the top of an error's body, or under `error`. */
interface ErrorFields {
  error?: unknown;
  message?: unknown;
  detail?: unknown;
  code?: unknown;
  type?: unknown;
}

const MAX_DETAIL_LENGTH = 500;

const OVERFLOW =
  /context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|maximum context length|exceeds the maximum|exceeds? (?:the )?context (?:limit|window)/i;
/** These also exceed a maximum, but a shorter transcript would not help. */
const NOT_OVERFLOW = /\bimage|^\W*max_\w*tokens\b(?!.*context)/i;
const BILLING = /insufficient_quota|billing_/;
const FINAL_TYPE = /invalid|authentication|permission|not_found|policy|unsupported|image/;

export const REFUSED: ModelFailure = { kind: "rejected", message: "The provider's content filter stopped the reply" };

function describe(error: unknown): { text: string; label: string; code: unknown } {
  if (Array.isArray(error)) return describe(error[0]);
  if (typeof error !== "object" || error === null) {
    return { text: typeof error === "string" ? error : "", label: "", code: undefined };
  }
  const { error: inner, message, detail, code, type }: ErrorFields = error;
  if (inner) return describe(inner);
  const text = message ?? detail ?? error;
  const label = [type, code].filter((word) => typeof word === "string" && word !== "error").join(", ");
  return { text: typeof text === "string" ? text : JSON.stringify(text), label, code };
}

function kindOf(status: number | undefined, label: string, text: string): ModelFailure["kind"] {
  if (BILLING.test(label)) return "rejected";
  if (status === 429) return "transient";
  if (status === 413 || (OVERFLOW.test(`${label} ${text}`) && !NOT_OVERFLOW.test(text))) return "overflow";
  if (status === undefined) return FINAL_TYPE.test(label) ? "rejected" : "transient";
  return status === 408 || status === 409 || status >= 500 ? "transient" : "rejected";
}

/** Keeps a provider's words to one short line, with nothing in it that a terminal would act on. */
function quote(label: string, text: string): string {
  const line = `${text}${label && ` (${label})`}`.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH).toWellFormed()}…` : line || "no details";
}

/** `NaN` when the reply does not say. */
export function retryAfterMs(headers: Record<string, string>): number {
  const exact = Number.parseFloat(headers["retry-after-ms"] ?? "");
  if (Number.isFinite(exact)) return exact;
  const after = headers["retry-after"] ?? "";
  return /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
}

function parseBody(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

/** An error that came inside a stream, after a 200. */
export function streamFailure(error: unknown): ModelFailure {
  const { text, label, code } = describe(error);
  const status = typeof code === "number" && code >= 400 && code < 600 ? code : undefined;
  return { kind: kindOf(status, label, text), message: `The provider failed during the reply: ${quote(label, text)}` };
}

export function httpFailure(status: number, headers: Record<string, string>, body: string): ModelFailure {
  const { text, label } = describe(parseBody(body));
  const failure: ModelFailure = {
    kind: kindOf(status, label, text),
    message: `The provider answered ${status}: ${quote(label, text)}`,
  };
  const waitMs = retryAfterMs(headers);
  if (failure.kind === "transient" && Number.isFinite(waitMs)) failure.retryAfterMs = Math.max(0, Math.ceil(waitMs));
  return failure;
}

/** A 200 whose body is a page or a document, where events were asked for. */
export function notAStream(body: string): ModelFailure {
  const parsed = parseBody(body);
  if (typeof parsed === "object" && parsed !== null && "error" in parsed && parsed.error) return streamFailure(parsed);
  const remedy = "Check the model's api, and that its baseUrl includes /v1";
  return { kind: "rejected", message: `The provider's answer is not an event stream. ${remedy}` };
}
