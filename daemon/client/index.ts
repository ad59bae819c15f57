/** `writd/client`. */

import { type Client, createClient } from "./client.ts";
import type { Credentials } from "./http.ts";
import { type Address, nodeTransport } from "./node-transport.ts";

export type { Event } from "../../actors/events.ts";
export type { Thread, Turn, Wait } from "../../actors/records.ts";
export type { WorkspaceFile } from "../control/apply.ts";
export type { AgentClient, Receipt } from "./agent.ts";
export { type Client, createClient, type PlacedEvent } from "./client.ts";
export type { Delta } from "./follow.ts";
export { ApiError, ConnectionError, type Listing, path } from "./http.ts";
export { fetchTransport, type Transport } from "./transport.ts";

/** A client for Node: `{ url, apiKey }`, or `{ socketPath }` as the operator. */
export function connect(options: Address & Credentials): Client {
  return createClient(nodeTransport(options), options);
}
