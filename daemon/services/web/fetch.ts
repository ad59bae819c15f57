import { buffer } from "node:stream/consumers";
import Type from "typebox";
import { judge } from "../../../actors/judge.ts";
import type { Evaluate } from "../../../actors/ports.ts";
import type { OutboundResponse } from "../../../plugins/toolset.ts";
import { contextOf } from "../../../policy/snapshot.ts";
import { messageOf, WritError } from "../../errors.ts";
import { type BuiltinCall, builtin } from "../../gateways/action/builtin.ts";
import { checkUrl } from "../../validation.ts";
import { decodeText } from "./decode.ts";
import { get, type WebNeeds } from "./request.ts";

const ACCEPT = "text/html, application/json, text/*;q=0.9, */*;q=0.1";
const TEXTUAL = /^text\/|[/+](json|xml|yaml|javascript)$/;

async function readPage({ url, status, headers, body }: OutboundResponse, signal: AbortSignal) {
  const header = headers["content-type"] ?? "";
  const contentType = /^[\w.+-]+\/[\w.+-]+/.exec(header)?.[0].toLowerCase() ?? "text/plain";
  if (!TEXTUAL.test(contentType)) {
    await body[Symbol.asyncIterator]().return?.();
    throw new WritError("invalid", `${url} is ${contentType}, which is not text`);
  }
  const text = decodeText(await buffer(body), header);
  if (!contentType.includes("html")) return { url, status, contentType, text };
  const { readableText } = await import("./readable.ts");
  return { url, status, contentType, ...(await readableText(text, url, signal)) };
}

export function webFetchTool(needs: WebNeeds & { evaluate: Evaluate }) {
  /** A redirect is decided as the call that it amounts to. Nobody can be asked midway, so only `allow` passes. */
  async function refusalOf(url: string, { snapshot }: BuiltinCall): Promise<string | undefined> {
    const proposal = { name: "web.fetch", input: { url } };
    const { decision, input } = await judge(snapshot.config, contextOf(snapshot), proposal, needs.evaluate);
    if (decision.verdict === "ask") return "it needs approval; fetch it directly";
    if (decision.verdict !== "allow") return decision.reason;
    return input.url === url ? undefined : "a hook would rewrite it; fetch it directly";
  }

  return builtin({
    name: "web.fetch",
    description: "Get a web page or other text by its URL. A page comes back as readable text",
    input: { url: Type.String({ maxLength: 8192 }) },
    effect: "read",
    outside: true,
    async run({ url }, call) {
      checkUrl("url", url);
      let refusal: string | undefined;
      const checkRedirect = async (next: string) => (refusal = await refusalOf(next, call));
      return get(needs, { url, accept: ACCEPT, signal: call.signal, checkRedirect, read: readPage }).catch(
        (error: unknown) =>
          Promise.reject(refusal === undefined ? error : new WritError("forbidden", messageOf(error))),
      );
    },
  });
}
