import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { type CallToolResult, createMcpHandler, Server, type Tool } from "@modelcontextprotocol/server";
import { serveOnLoopback } from "./plain-link.ts";

export const REVISIONS = ["2025-11-25", "2026-07-28"] as const;
export type Revision = (typeof REVISIONS)[number];

export interface MockTool extends Partial<Tool> {
  name: string;
  run?: (input: any, signal: AbortSignal) => CallToolResult | Promise<CallToolResult>;
}

export const textResult = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

/** A server on the official SDK that lists two tools a page. A tool with no `run` echoes its input. */
export function mockMcpServer(tools: MockTool[]): Server {
  const server = new Server({ name: "mock", version: "1" }, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler("tools/list", ({ params }) => {
    const start = Number(params?.cursor ?? 0);
    const page = tools.slice(start, start + 2);
    return {
      tools: page.map(({ run: _run, ...tool }) => ({ inputSchema: { type: "object" as const }, ...tool })),
      ...(start + 2 < tools.length && { nextCursor: String(start + 2) }),
    };
  });
  server.setRequestHandler("tools/call", ({ params }, context) => {
    const tool = tools.find(({ name }) => name === params.name);
    if (!tool) throw new Error(`no tool ${params.name}`);
    return tool.run?.(params.arguments, context.mcpReq.signal) ?? textResult(JSON.stringify(params.arguments));
  });
  return server;
}

/** A loopback Streamable HTTP server that speaks one revision only. */
export async function startMcpServer(revision: Revision, tools: MockTool[]) {
  const sessions = new Map<unknown, { server: Server; transport: NodeStreamableHTTPServerTransport }>();
  const stateless = createMcpHandler(() => mockMcpServer(tools), { legacy: "reject" });
  const serveStateless = toNodeHandler(stateless);
  const events = new EventEmitter();
  let streams = 0;

  async function serveSession(request: IncomingMessage, response: ServerResponse, body: unknown) {
    const id = request.headers["mcp-session-id"];
    if (id)
      return sessions.get(id)?.transport.handleRequest(request, response, body) ?? void response.writeHead(404).end();
    const server = mockMcpServer(tools);
    const transport: NodeStreamableHTTPServerTransport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => void sessions.set(opened, { server, transport }),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    await server.connect(transport);
    return transport.handleRequest(request, response, body);
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    if (mock.down) {
      mock.refused++;
      return response.writeHead(503).end();
    }
    const body: any = request.method === "POST" ? await json(request) : undefined;
    if (body?.method === "tools/call") {
      mock.calls.push({ id: body.id, name: body.params.name, input: body.params.arguments, headers: request.headers });
      if (mock.intercept) return mock.intercept(response, body.id);
    }
    const serving = (revision === "2026-07-28" ? serveStateless : serveSession)(request, response, body);
    if (request.method === "GET" || body?.method === "subscriptions/listen") {
      setImmediate(() => events.emit("stream", ++streams));
    }
    return serving;
  }

  const http = await serveOnLoopback(
    (request, response) => void serve(request, response).catch(() => response.destroy()),
  );
  const mock = {
    url: `${http.url}/mcp`,
    /** Every `tools/call` that arrived, answered or not. */
    calls: [] as { id: number; name: string; input: any; headers: IncomingMessage["headers"] }[],
    /** Answers each `tools/call` in the server's place, as a proxy or a broken server would. */
    intercept: undefined as ((response: ServerResponse, id: number) => unknown) | undefined,
    /** While it is down, it answers 503 and counts the requests. */
    down: false,
    refused: 0,
    sessions,
    dropConnections: http.dropConnections,
    /** Adds a tool and announces it, once a client is listening. */
    async addTool(tool: MockTool) {
      if (streams === 0) await once(events, "stream");
      tools.push(tool);
      stateless.notify.toolsChanged();
      await Promise.all([...sessions.values()].map(({ server }) => server.sendToolListChanged()));
    },
    async close() {
      await Promise.all([stateless.close(), ...[...sessions.values()].map(({ server }) => server.close())]);
      await http.close();
    },
  };
  return mock;
}
