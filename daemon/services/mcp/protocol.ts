/**
 * Speaks MCP over Streamable HTTP. The SDK builds a server for each request, which costs more than the rest of a call,
 * so a `tools/call` that is plainly in order is answered here. All else, and every protocol error, is the SDK's.
 */

import type { IncomingHttpHeaders } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  classifyInboundRequest,
  createMcpHandler,
  isJsonContentType,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { isRecord } from "../../../policy/json-value.ts";
import type { Calls, Exchange } from "./call.ts";
import { listTools } from "./listing.ts";
import { type CallParams, SERVER_INFO, STATELESS_REVISION, type Tools, toolServer } from "./server.ts";

interface PlainCall {
  id: unknown;
  params: CallParams;
  isStateless: boolean;
}

function plainCall(headers: IncomingHttpHeaders, body: unknown): PlainCall | undefined {
  if (!isRecord(body) || body.method !== "tools/call" || body.id === undefined) return undefined;
  const { name, arguments: input = {}, _meta, ...others } = isRecord(body.params) ? body.params : {};
  if (typeof name !== "string" || !isRecord(input) || Object.keys(others).length > 0) return undefined;
  if (!isJsonContentType(headers["content-type"]) || !headers.accept?.includes("application/json")) return undefined;
  const revision = headers["mcp-protocol-version"]?.toString() ?? "";
  const isStateless = revision === STATELESS_REVISION;
  const headersAgree = isStateless
    ? headers["mcp-method"] === body.method && headers["mcp-name"] === name
    : SUPPORTED_PROTOCOL_VERSIONS.includes(revision);
  const { kind } = classifyInboundRequest({ httpMethod: "POST", protocolVersionHeader: revision, body });
  if (!headersAgree || kind !== (isStateless ? "modern" : "legacy")) return undefined;
  return { id: body.id, params: { name, arguments: input }, isStateless };
}

export async function serve(calls: Calls, exchange: Exchange, body: unknown): Promise<void> {
  const { response } = exchange;
  const plain = plainCall(response.req.headers, body);
  if (!plain) {
    const tools: Tools = {
      list: async () => listTools(await calls.configOf(exchange)),
      call: (params) => calls.call(exchange, params),
    };
    return toNodeHandler(createMcpHandler(() => toolServer(tools)))(response.req, response, body);
  }
  const result = await calls.call(exchange, plain.params);
  const stamp = { resultType: "complete", _meta: { ...result._meta, [SERVER_INFO_META_KEY]: SERVER_INFO } };
  const answer = { jsonrpc: "2.0", id: plain.id, result: plain.isStateless ? { ...result, ...stamp } : result };
  response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
}
