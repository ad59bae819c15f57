import { buffer } from "node:stream/consumers";
import { MIMEType } from "node:util";
import Type from "typebox";
import { judge } from "../../../actors/judge.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import { OutboundError, type OutboundResponse } from "../../../plugins/toolset.ts";
import { contextOf } from "../../../policy/snapshot.ts";
import { WritError } from "../../errors.ts";
import { type BuiltinCall, builtin, Outcome } from "../../gateways/action/builtin.ts";
import type { Egress } from "../../gateways/egress/egress.ts";
import type { Limits } from "../../settings.ts";
import { checkUrl } from "../../validation.ts";

const HEADERS = { accept: "text/html, application/json, text/*;q=0.9, */*;q=0.1", "user-agent": "Writ" };
const TEXTUAL = /^text\/|[/+](json|xml|yaml|javascript)$/;

async function pageOf({ url, status, headers, body }: OutboundResponse) {
  const type = new MIMEType(headers["content-type"] ?? "text/plain");
  if (!TEXTUAL.test(type.essence)) {
    await body[Symbol.asyncIterator]().return?.();
    throw new WritError("invalid", `${url} is ${type.essence}, which is not text`);
  }
  const text = new TextDecoder(type.params.get("charset") ?? "utf-8").decode(await buffer(body));
  const page = { url, status, contentType: type.essence };
  if (!/html/.test(type.subtype)) return { ...page, text };
  const { readableText } = await import("./readable.ts");
  return { ...page, ...readableText(text, url) };
}

export function webFetchTool({ egress, evaluate, limits }: { egress: Egress; evaluate: Evaluate; limits: Limits }) {
  /** A redirect is decided as the call that it amounts to. Nobody can be asked midway, so only `allow` passes. */
  async function refusalOf(url: string, { snapshot }: BuiltinCall): Promise<string | undefined> {
    const proposal = { name: "web.fetch", input: { url } };
    const { decision, input } = await judge(snapshot.config, contextOf(snapshot), proposal, evaluate);
    if (decision.verdict === "allow")
      return input.url === url ? undefined : "a hook would rewrite it; fetch it directly";
    return decision.verdict === "ask" ? "it needs approval; fetch it directly" : decision.reason;
  }

  return builtin({
    name: "web.fetch",
    description: "Get a web page or other text by its URL. A page comes back as readable text",
    input: { url: Type.String({ maxLength: 8192 }) },
    effect: "read",
    outside: true,
    async run({ url }, call) {
      checkUrl("url", url);
      const deadline = AbortSignal.timeout(limits.toolSeconds * 1000);
      let refusal: string | undefined;
      const checkRedirect = async (next: string) => (refusal = await refusalOf(next, call));
      try {
        const request = { url, method: "GET", headers: HEADERS, signal: AbortSignal.any([call.signal, deadline]) };
        return await pageOf(await egress.send(request, { maxBodyBytes: limits.toolOutputBytes, checkRedirect }));
      } catch (error) {
        if (error instanceof WritError) throw error;
        const cause =
          error instanceof OutboundError ? error.message : `The response could not be read: ${String(error)}`;
        const message = deadline.aborted ? `There was no whole answer within ${limits.toolSeconds} s` : cause;
        return new Outcome({ status: refusal === undefined ? "interrupted" : "denied", message });
      }
    },
  });
}
