import type { Transport } from "./transport.ts";

export type Address = { socketPath: string } | { url: string };

/** Reaches the admin socket or a URL. It loads in a fraction of the time that Node's `fetch` takes. */
export function nodeTransport(address: Address): Transport {
  const base = new URL("url" in address ? address.url : "http://writ");
  const socketPath = "socketPath" in address ? address.socketPath : undefined;
  return async ({ path, body, ...options }) => {
    const { request } = await (base.protocol === "https:" ? import("node:https") : import("node:http"));
    return new Promise((resolve, reject) => {
      request(base, { ...options, socketPath, path: base.pathname.replace(/\/+$/, "") + path }, (reply) =>
        resolve({ status: reply.statusCode ?? 0, body: reply }),
      )
        .on("error", reject)
        .end(body);
    });
  };
}
