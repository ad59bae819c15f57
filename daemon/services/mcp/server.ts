import { type CallToolResult, Server, type Tool } from "@modelcontextprotocol/server";
import { VERSION } from "../../version.ts";

export const STATELESS_REVISION = "2026-07-28";
export const SERVER_INFO = { name: "writ", version: VERSION };

const INSTRUCTIONS =
  "Writ checks each call against this agent's policy. A result that starts with `pending:` is waiting, usually for a " +
  "person's approval: tell the user, then call again with exactly the same input to collect it.";

export interface CallParams {
  name: string;
  arguments?: Record<string, unknown>;
}

export interface Tools {
  list(signal: AbortSignal): Promise<Tool[]>;
  call(params: CallParams, signal: AbortSignal): Promise<CallToolResult>;
}

/** The server that a client meets, over HTTP and over stdio alike. */
export function toolServer(tools: Tools): Server {
  const server = new Server(SERVER_INFO, { capabilities: { tools: {} }, instructions: INSTRUCTIONS });
  server.setRequestHandler("tools/list", async (_request, { mcpReq }) => ({ tools: await tools.list(mcpReq.signal) }));
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => tools.call(params, mcpReq.signal));
  return server;
}
