/** Serves MCP on stdio, in whichever revision the client speaks, and passes each request on to the daemon. */

import { finished } from "node:stream/promises";
import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ListToolsResult,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { path } from "../client/http.ts";
import { type CallParams, STATELESS_REVISION, type Tools, toolServer } from "../services/mcp/server.ts";
import type { Cli } from "./cli.ts";
import { explain } from "./explain.ts";

const ENVELOPE = { [PROTOCOL_VERSION_META_KEY]: STATELESS_REVISION, [CLIENT_CAPABILITIES_META_KEY]: {} };

type Answer<Result> = { result: Result } | { error: { code: number; message: string } };

/** A header holds only visible ASCII, so MCP wraps any other name in base64. */
const nameHeader = (name: string) =>
  /^[\w.:-]+$/.test(name) ? name : `=?base64?${Buffer.from(name).toString("base64")}?=`;

export async function relayMcp(cli: Cli, agent: string): Promise<void> {
  const client = await cli.connect();

  /** Each request stands alone, so the relay outlives a restart of the daemon. */
  async function ask<Result>(method: string, params?: CallParams, signal?: AbortSignal): Promise<Result> {
    const answer = await client.request<Answer<Result>>("POST", path`/v1/agents/${agent}/mcp`, {
      query: { boundKey: true },
      headers: {
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": STATELESS_REVISION,
        "mcp-method": method,
        ...(params && { "mcp-name": nameHeader(params.name) }),
      },
      body: { jsonrpc: "2.0", id: 1, method, params: { ...params, _meta: ENVELOPE } },
      signal,
    });
    if ("error" in answer) throw new ProtocolError(answer.error.code, answer.error.message);
    return answer.result;
  }

  async function explained(error: unknown): Promise<never> {
    const message = await explain(error, cli);
    throw message === undefined ? error : new Error(message);
  }

  const tools: Tools = {
    list: (signal) => ask<ListToolsResult>("tools/list", undefined, signal).then(({ tools }) => tools, explained),
    call: ({ name, arguments: input }, signal) =>
      ask<CallToolResult>("tools/call", { name, arguments: input }, signal).then(
        ({ content, structuredContent, isError, _meta }) => ({ content, structuredContent, isError, _meta }),
        explained,
      ),
  };

  // A wrong key or address fails the command, which is where a client shows why a server did not start.
  await ask("server/discover");
  const { stdin, stdout } = cli.host;
  const transport = new StdioServerTransport(stdin, stdout);
  const server = serveStdio(() => toolServer(tools), { transport, onerror: ({ message }) => cli.note(message) });
  await finished(stdin, { writable: false });
  await server.close();
}
