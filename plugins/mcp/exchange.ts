import {
  type JSONRPCMessage,
  type JSONRPCResponse,
  parseJSONRPCMessage,
  type RequestId,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import { isRecord } from "../acceptable.ts";
import { parseKeepingDigits } from "../exact-json.ts";

/** The cap on a message that answers no tool call, such as a page of the tool list. */
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;

/** The fate of one request as seen on the wire, because the SDK's errors do not say whether a request was sent. */
export interface Exchange {
  /** Given to the SDK as `relatedRequestId`, which it hands to the transport and never to the server. */
  readonly ticket: string;
  readonly maxBytes: number;
  /** Aborted, with a sentence as the reason, once no answer is wanted or possible. */
  readonly abandon: AbortController;
  requestId?: RequestId;
  method?: string;
  /** True while the server may have acted on the request. */
  sent: boolean;
  /** The server refused the request because it has forgotten the session. */
  expired?: boolean;
  lastEventId?: string;
  answer?: JSONRPCResponse;
}

export type Exchanges = ReturnType<typeof createExchanges>;

/** The requests that one session has in flight. */
export function createExchanges() {
  const byTicket = new Map<unknown, Exchange>();
  const byRequestId = new Map<unknown, Exchange>();
  let issued = 0;
  return {
    open(maxBytes: number): Exchange {
      const exchange = { ticket: String(issued++), maxBytes, abandon: new AbortController(), sent: false };
      byTicket.set(exchange.ticket, exchange);
      return exchange;
    },
    close(exchange: Exchange): void {
      byTicket.delete(exchange.ticket);
      byRequestId.delete(exchange.requestId);
    },
    /** The exchange that an outgoing message begins, if any. */
    begin(message: JSONRPCMessage, options: TransportSendOptions | undefined): Exchange | undefined {
      const exchange = byTicket.get(options?.relatedRequestId);
      if (!exchange || !("id" in message && "method" in message)) return undefined;
      exchange.method = message.method;
      exchange.requestId = message.id;
      byRequestId.set(message.id, exchange);
      return exchange;
    },
    /** Throws at anything but JSON-RPC. Long integers become strings only in a call's result, since a schema needs numbers. */
    parse(text: string): JSONRPCMessage[] {
      const exact = [parseKeepingDigits(text)].flat();
      const isResult = (message: unknown) =>
        isRecord(message) && "result" in message && byRequestId.get(message.id)?.method === "tools/call";
      return (exact.some(isResult) ? exact : [JSON.parse(text)].flat()).map(parseJSONRPCMessage);
    },
    receive(message: JSONRPCMessage): void {
      if ("method" in message) return;
      const exchange = byRequestId.get(message.id);
      if (exchange) exchange.answer ??= message;
    },
    get: (ticket: string | undefined) => byTicket.get(ticket),
    all: () => [...byTicket.values()],
  };
}

export function tooLarge(maxBytes: number): string {
  return `the MCP server sent a message over the limit of ${maxBytes} bytes; ask for less at a time`;
}
