/** The one interface behind which the daemon sees every outside toolset: plugins, MCP servers and OpenAPI documents. */

export type Effect = "read" | "idempotent" | "write";

export interface ToolDescription {
  /** The name within the toolset's namespace. */
  name: string;
  description: string;
  /** A JSON Schema of type `object`, draft-07 or 2020-12, that refers to nothing outside itself. */
  input: Record<string, unknown>;
  effect: Effect;
}

export interface OutboundRequest {
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
}

export interface OutboundResponse {
  /** The address that answered, after redirects. */
  url: string;
  status: number;
  /** Names are lower case. */
  headers: Record<string, string>;
  /** Decompressed, with secrets removed. Read it to the end or leave the loop early; either frees the socket. */
  body: AsyncIterable<Uint8Array>;
}

/** Why a request, or the reading of its body, failed. The message holds no secret. */
export class OutboundError extends Error {
  /** False only when it is certain that no server received the request. */
  readonly sent: boolean;

  constructor(message: string, sent: boolean) {
    super(message);
    this.sent = sent;
  }
}

/** A toolset's only way to the network. It checks the host, attaches the credential and throws `OutboundError`. */
export type Send = (request: OutboundRequest) => Promise<OutboundResponse>;

/** What a toolset may reach, under one connection. */
export interface Link {
  /** Stands for the connection, or is empty without one. An MCP session or process serves one key only. */
  key: string;
  /** Changes when the connection's secret does, so that whatever holds the old one is replaced. */
  revision: number;
  send: Send;
  /** The values of an `env` connection, for a process that the toolset starts. */
  env: Record<string, string>;
  log(level: "info" | "warn" | "error", message: string): void;
}

export interface CallContext {
  agent: { id: string; name: string };
  identity: { id: string; name: string; attributes: Record<string, unknown> };
  thread: { id: string; subject?: string; attributes: Record<string, unknown> };
  /** The toolset record's `config`. */
  config: Record<string, unknown>;
  /** The same on every attempt at one call. */
  idempotencyKey: string;
  link: Link;
  /** Stop reading a result that grows past this, and fail the call. */
  maxOutputBytes: number;
  signal: AbortSignal;
}

export type ToolOutcome =
  | { status: "ok"; output: unknown; images?: { mediaType: string; base64: string }[] }
  /** A definite failure: the tool said so, or it never started. */
  | { status: "error"; message: string }
  /** It started and gave no definite answer, so its effect may have happened. */
  | { status: "interrupted"; message: string };

export interface Toolset {
  /** Rejects, with a message for the operator, when the source cannot be reached or read. */
  list(link: Link): Promise<ToolDescription[]>;
  /** Never rejects: a failure is an outcome. Settles promptly once the signal aborts. */
  call(tool: string, input: Record<string, unknown>, context: CallContext): Promise<ToolOutcome>;
  /** Closes whatever it holds open for this link or an earlier revision of it, once the calls on that have ended. */
  release?(link: Pick<Link, "key" | "revision">): void;
  close(): Promise<void>;
}
