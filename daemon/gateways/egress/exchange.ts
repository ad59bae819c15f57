import { setMaxListeners } from "node:events";
import type { Dispatcher } from "undici";
import { OutboundError } from "../../../plugins/toolset.ts";
import type { Redactor } from "./redact.ts";
import { OutboundRefusal } from "./refusal.ts";
import { ResponseBody } from "./response-body.ts";

export interface Answer {
  status: number;
  headers: Record<string, string>;
  body: ResponseBody;
}

interface ExchangeSettings {
  host: string;
  maxBodyBytes: number;
  redactor: Redactor;
  signal: AbortSignal | undefined;
}

/** This is undici's, for a request that sets none. */
const DEFAULT_STALL_MS = 300_000;

function explain(
  error: Error & { code?: unknown },
  { host, redactor }: ExchangeSettings,
  sent: boolean,
  stallMs: number,
) {
  if (error instanceof OutboundError) return error;
  if (error.code === "UND_ERR_HEADERS_TIMEOUT" || error.code === "UND_ERR_BODY_TIMEOUT") {
    return new OutboundError(`${host} stalled: it sent nothing for ${stallMs / 1000} s`, sent);
  }
  // When every address of a name fails, the error has a code and no message.
  const message = redactor.text(`The request to ${host} failed: ${error.message || String(error.code)}`);
  return error.code === "UND_ERR_INVALID_ARG" ? new OutboundRefusal(message, sent) : new OutboundError(message, sent);
}

function cleanHeaders(raw: Record<string, string | string[] | undefined>, redactor: Redactor): Answer["headers"] {
  const headers: Answer["headers"] = {};
  for (const name of Object.keys(raw)) {
    const value = raw[name] ?? "";
    headers[redactor.text(name)] = redactor.text(typeof value === "string" ? value : value.join(", "));
  }
  return headers;
}

/** Makes one request, once, and follows no redirect. It resolves when the headers are in. */
export function exchange(
  pool: Dispatcher,
  options: Dispatcher.DispatchOptions,
  settings: ExchangeSettings,
): Promise<Answer> {
  const { host, maxBodyBytes, redactor, signal } = settings;
  return new Promise((resolve, reject) => {
    /** It is set just before the first byte is written, so without it no server can have the request. */
    let started: Dispatcher.DispatchController | undefined;
    let body: ResponseBody | undefined;
    let failure: OutboundError | undefined;

    function fail(error: Error): void {
      if (failure !== undefined) return;
      failure = explain(error, settings, started !== undefined, options.bodyTimeout ?? DEFAULT_STALL_MS);
      signal?.removeEventListener("abort", cancel);
      body?.fail(failure);
      started?.abort(failure);
      reject(failure);
    }

    function cancel(): void {
      const ending = signal?.reason?.name === "TimeoutError" ? "ran out of time" : "was cancelled";
      fail(new OutboundError(`The request to ${host} ${ending}`, started !== undefined));
    }

    if (signal !== undefined) {
      if (signal.aborted) return cancel();
      // One signal may rightly cover any number of parallel requests.
      setMaxListeners(0, signal);
      signal.addEventListener("abort", cancel);
    }
    pool.dispatch(options, {
      onRequestStart(controller) {
        if (failure === undefined) started = controller;
        else controller.abort(failure);
      },
      onResponseStart(controller, status, raw) {
        if (status < 200) return;
        const headers = cleanHeaders(raw, redactor);
        const declared = headers["content-encoding"]?.toLowerCase();
        const encoding = declared === "identity" || declared === "" ? undefined : declared;
        if (encoding !== undefined) delete headers["content-encoding"];
        if ((encoding !== undefined || redactor.active) && options.method !== "HEAD") delete headers["content-length"];
        const redacting = redactor.active ? redactor.stream() : undefined;
        body = new ResponseBody({ controller, encoding, maxBytes: maxBodyBytes, redacting });
        resolve({ status, headers, body });
      },
      onResponseData: (_controller, chunk) => body?.write(chunk),
      onResponseEnd() {
        signal?.removeEventListener("abort", cancel);
        body?.end();
      },
      onResponseError: (_controller, error) => fail(error),
    });
  });
}
