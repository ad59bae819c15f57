import { messageOf } from "../acceptable.ts";
import { type CallContext, OutboundError, type OutboundRequest, type ToolOutcome, type Toolset } from "../toolset.ts";
import type { OpenApiTool } from "./operation.ts";
import { buildRequest } from "./request.ts";
import { readResponse } from "./response.ts";

/** Calls the operations that `readOpenApi` found. It holds no connection, and never needs the document. */
export function createOpenApiToolset(
  { baseUrl, tools }: { baseUrl: string; tools: OpenApiTool[] },
  { timeoutMs }: { timeoutMs: number },
): Toolset {
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  return {
    list: async () => tools.map(({ name, description, input, effect }) => ({ name, description, input, effect })),
    async call(name, input, context) {
      const tool = byName.get(name);
      if (!tool) return { status: "error", message: `the API has no operation ${name}` };
      if (context.signal.aborted) return { status: "error", message: "the call was cancelled before it was sent" };
      let request: OutboundRequest;
      try {
        request = buildRequest(baseUrl, tool.operation, input, context.idempotencyKey);
      } catch (error) {
        return { status: "error", message: `nothing was sent: ${messageOf(error)}` };
      }
      return send(tool, request, context, timeoutMs);
    },
    close: async () => {},
  };
}

async function send(
  tool: OpenApiTool,
  request: OutboundRequest,
  context: CallContext,
  timeoutMs: number,
): Promise<ToolOutcome> {
  const stop = new AbortController();
  const cancel = () => stop.abort(new Error("the call was cancelled"));
  const deadline = setTimeout(() => stop.abort(new Error(`the API did not answer within ${timeoutMs} ms`)), timeoutMs);
  context.signal.addEventListener("abort", cancel);
  try {
    const reply = await context.link.send({ ...request, signal: stop.signal });
    return await readResponse(reply, tool.effect, context.maxOutputBytes);
  } catch (error) {
    const unsent = error instanceof OutboundError && !error.sent;
    return { status: unsent ? "error" : "interrupted", message: messageOf(stop.signal.reason ?? error) };
  } finally {
    clearTimeout(deadline);
    context.signal.removeEventListener("abort", cancel);
  }
}
