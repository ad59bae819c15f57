/** How the client reaches a daemon. It is passed in, so that the same client serves Node and the browser. */

export interface TransportRequest {
  method: string;
  /** With its query. */
  path: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface TransportReply {
  status: number;
  /** Read it to the end or leave the loop early; either frees the connection. */
  body: AsyncIterable<Uint8Array>;
}

export type Transport = (request: TransportRequest) => Promise<TransportReply>;

async function* chunksOf(stream: Response["body"]): AsyncGenerator<Uint8Array> {
  // Safari's streams are not async iterable.
  const reader = stream?.getReader();
  try {
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) yield chunk.value;
  } finally {
    await reader?.cancel();
  }
}

/** In a page that the daemon serves, `url` may be empty. */
export function fetchTransport(url: string): Transport {
  return async ({ path, ...request }) => {
    const response = await fetch(url.replace(/\/+$/, "") + path, { ...request, redirect: "error" });
    return { status: response.status, body: chunksOf(response.body) };
  };
}
