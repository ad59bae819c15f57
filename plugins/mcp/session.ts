import type { Client, RequestOptions, Tool } from "@modelcontextprotocol/client";
import { isRecord, messageOf } from "../acceptable.ts";
import type { CallContext, ToolOutcome } from "../toolset.ts";
import { type ConnectOptions, connect, type Source } from "./connect.ts";
import { createExchanges, type Exchange, MAX_MESSAGE_BYTES } from "./exchange.ts";
import { outcomeOf } from "./outcome.ts";
import { unlessAborted } from "./unless-aborted.ts";

type ListedTool = Record<string, unknown>;

export interface Session {
  /** Rejects when the server cannot be started or reached. */
  ready: Promise<unknown>;
  list(): Promise<ListedTool[]>;
  call(tool: string, input: Record<string, unknown>, context: CallContext): Promise<ToolOutcome>;
  close(): Promise<void>;
}

/** The server turned a request away unread, so it is safe to make again in a new session. */
export class SessionExpired extends Error {}

const MAX_PAGES = 1000;
const MAX_TOOLS = 10_000;
const HEADER_MISMATCH = -32020;
const LINGER_MS = 1000;

export function openSession(source: Source, options: ConnectOptions): Session {
  const exchanges = createExchanges();
  let listed: Promise<ListedTool[]> | undefined;
  const connection = connect(source, exchanges, {
    ...options,
    onListChanged() {
      listed = undefined;
      options.onListChanged();
    },
  });

  const request: Requester = async (maxBytes, signal, send) => {
    const client = await connection.client;
    const exchange = exchanges.open(maxBytes);
    const failure = await settle(exchange, options.timeoutMs, signal, (sendOptions) => send(client, sendOptions));
    exchanges.close(exchange);
    if (exchange.expired) throw new SessionExpired(failure);
    return { exchange, failure };
  };

  function list(): Promise<ListedTool[]> {
    listed = connection.client.then((client) => (client.getServerCapabilities()?.tools ? listPages(request) : []));
    listed.catch(() => (listed = undefined));
    return listed;
  }

  /** Over HTTP, the stateless revision repeats in headers the arguments that a tool's schema marks. */
  async function definitionOf(name: string): Promise<Tool> {
    const mirrors = "url" in source && (await connection.client).getProtocolEra() === "modern";
    const schema = mirrors ? (await (listed ?? list())).find((tool) => tool.name === name)?.inputSchema : undefined;
    return { name, inputSchema: { ...(isRecord(schema) && schema), type: "object" } };
  }

  async function call(name: string, input: Record<string, unknown>, { maxOutputBytes, signal }: CallContext) {
    // Given a definition, the SDK never lists again and repeats the call by itself.
    const toolDefinition = await unlessAborted(definitionOf(name), signal);
    const { exchange, failure } = await request(maxOutputBytes, signal, (client, sendOptions) =>
      client.callTool({ name, arguments: input }, { ...sendOptions, toolDefinition }),
    );
    const { answer } = exchange;
    if (answer && "error" in answer && answer.error.code === HEADER_MISMATCH) listed = undefined;
    return outcomeOf(exchange, failure);
  }

  return { ready: connection.client, list, call, close: () => connection.stop() };
}

type Requester = (
  maxBytes: number,
  signal: AbortSignal | undefined,
  send: (client: Client, options: RequestOptions) => Promise<unknown>,
) => Promise<{ exchange: Exchange; failure: string }>;

/** Runs one request to its end, and returns the reason to give if it got no answer. Never rejects. */
async function settle(
  exchange: Exchange,
  timeoutMs: number,
  signal: AbortSignal | undefined,
  send: (options: RequestOptions) => Promise<unknown>,
): Promise<string> {
  const { abandon, ticket } = exchange;
  const cancel = () => abandon.abort("the call was cancelled");
  const deadline = setTimeout(() => abandon.abort(`the MCP server did not answer within ${timeoutMs} ms`), timeoutMs);
  signal?.addEventListener("abort", cancel);
  if (signal?.aborted) cancel();
  try {
    await send({ relatedRequestId: ticket, signal: abandon.signal, timeout: timeoutMs + LINGER_MS });
    return "the MCP server's answer belongs to no request";
  } catch (error) {
    return messageOf(abandon.signal.reason ?? error);
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", cancel);
    // A server should end its stream after answering, which keeps the socket for reuse. Some never do.
    setTimeout(() => abandon.abort("the call is over"), LINGER_MS).unref();
  }
}

/** Reads each page as it came, because the SDK rejects a whole page over one malformed tool. */
async function listPages(request: Requester): Promise<ListedTool[]> {
  let tools: ListedTool[] = [];
  let bytes = 0;
  let cursor: string | undefined;
  for (let page = 0; page < MAX_PAGES && tools.length <= MAX_TOOLS && bytes <= MAX_MESSAGE_BYTES; page++) {
    const { exchange, failure } = await request(MAX_MESSAGE_BYTES, undefined, (client, options) =>
      client.request({ method: "tools/list", params: cursor === undefined ? {} : { cursor } }, options),
    );
    if (!exchange.answer) throw new Error(failure);
    if ("error" in exchange.answer)
      throw new Error(`the MCP server cannot list tools: ${exchange.answer.error.message}`);
    const { tools: found, nextCursor } = exchange.answer.result;
    if (!Array.isArray(found)) throw new Error("the MCP server's tool list is not a list");
    tools = tools.concat(found.filter(isRecord));
    if ((typeof nextCursor !== "string" || nextCursor === "") && tools.length <= MAX_TOOLS) return tools;
    bytes += JSON.stringify(found).length;
    cursor = String(nextCursor);
  }
  throw new Error(`the MCP server's tool list is over ${MAX_TOOLS} tools, ${MAX_PAGES} pages or 16 MiB`);
}
