import { setTimeout as sleep } from "node:timers/promises";
import { Client, type Transport } from "@modelcontextprotocol/client";
import { messageOf } from "../acceptable.ts";
import type { Link } from "../toolset.ts";
import type { Exchanges } from "./exchange.ts";
import { HttpTransport } from "./http.ts";
import { type Command, StdioTransport } from "./stdio.ts";

export type Source = { url: string } | Command;

export interface ConnectOptions {
  /** The newest link of this key and revision. */
  link: () => Link;
  timeoutMs: number;
  onListChanged: () => void;
  /** The session can take no more calls. `crash` is given when the server died unasked. */
  onLost: (crash?: string) => void;
}

const CLIENT_INFO = { name: "writ", version: "1" };
const MAX_STDIO_PROBE_MS = 10_000;
const MIN_RELISTEN_MS = 1000;
const MAX_RELISTEN_MS = 60_000;

/** A client on whichever revision the server speaks. It is stopped by `stop`, even in mid-handshake. */
export function connect(source: Source, exchanges: Exchanges, options: ConnectOptions) {
  const { timeoutMs } = options;
  const stopping = new AbortController();
  let transport: Transport | undefined;
  const ending = () => (transport instanceof StdioTransport ? transport.ending : undefined);

  async function handshake(mode: "auto" | "legacy"): Promise<Client> {
    stopping.signal.throwIfAborted();
    transport =
      "url" in source
        ? new HttpTransport(source.url, {
            send: (request) => options.link().send(request),
            exchanges,
            onExpired: options.onLost,
          })
        : new StdioTransport(source, options.link(), exchanges);
    transport.onmessage = (message) => exchanges.receive(message);
    const client = new Client(CLIENT_INFO, {
      versionNegotiation: {
        mode,
        probe: { timeoutMs: "url" in source ? timeoutMs : Math.min(timeoutMs / 2, MAX_STDIO_PROBE_MS) },
      },
      // To fulfil a request for more input, the SDK would send the call again.
      inputRequired: { autoFulfill: false },
    });
    client.setNotificationHandler("notifications/tools/list_changed", options.onListChanged);
    // The SDK's own time-out leaves out the notification that ends the handshake.
    const deadline = setTimeout(() => void transport?.close(), timeoutMs * 2);
    await client.connect(transport, { timeout: timeoutMs }).finally(() => clearTimeout(deadline));
    return client;
  }

  async function open(): Promise<Client> {
    const client = await handshake("auto").catch((error) => {
      // Some older servers exit at any first request but `initialize`.
      if (ending()?.crashed) return handshake("legacy");
      throw error;
    });
    client.onclose = () => {
      const { reason = "the MCP session was closed", crashed = false } = ending() ?? {};
      stopping.abort();
      for (const exchange of exchanges.all()) if (!exchange.answer) exchange.abandon.abort(reason);
      options.onLost(crashed ? reason : undefined);
    };
    if (client.getProtocolEra() === "modern" && client.getServerCapabilities()?.tools?.listChanged) {
      await new Promise<void>((subscribed) => void keepListening(client, options, stopping.signal, subscribed));
    }
    return client;
  }

  return {
    client: open().catch((error) => {
      const failure = ending();
      throw new Error(failure?.crashed ? failure.reason : `cannot connect to the MCP server: ${messageOf(error)}`);
    }),
    async stop(): Promise<void> {
      stopping.abort();
      await transport?.close();
    },
  };
}

/** On the stateless revision, changes arrive only while a subscription is open, and proxies cut long streams. */
async function keepListening(client: Client, options: ConnectOptions, signal: AbortSignal, onTried: () => void) {
  let pauseMs = MIN_RELISTEN_MS;
  for (let first = true; !signal.aborted; first = false) {
    const openedAt = Date.now();
    const listening = client.listen({ toolsListChanged: true }, { timeout: options.timeoutMs });
    const subscription = await listening.catch(() => undefined);
    onTried();
    if (subscription && !first) options.onListChanged();
    await subscription?.closed;
    if (Date.now() - openedAt > MAX_RELISTEN_MS) pauseMs = MIN_RELISTEN_MS;
    await sleep(pauseMs, undefined, { signal, ref: false }).catch(() => {});
    pauseMs = Math.min(pauseMs * 2, MAX_RELISTEN_MS);
  }
}
