/** The two ways in: TCP, and the admin socket, which only the daemon's own user can open. */

import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo, ListenOptions, Socket } from "node:net";
import { messageOf } from "../errors.ts";
import { StartError } from "../start-error.ts";

/** macOS's limit, which is the lower. */
const MAX_SOCKET_PATH_BYTES = 103;
/** Longer than a proxy's usual minute, so that it is the proxy that closes an idle connection. */
const KEEP_ALIVE_MS = 72_000;

export function checkSocketPath(path: string): void {
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return;
  throw new StartError(
    `The admin socket's path, ${path}, is over ${MAX_SOCKET_PATH_BYTES} bytes. Choose a shorter --data.`,
  );
}

export async function listen(handle: RequestListener, options: ListenOptions, setting: string): Promise<Server> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, handle).listen({ ...options, backlog: 8192 });
  try {
    await once(server, "listening");
    return server;
  } catch (error) {
    const where = options.path ?? `${options.host}:${options.port}`;
    const cause = (error as NodeJS.ErrnoException).code === "EADDRINUSE" ? "it is already in use" : messageOf(error);
    throw new StartError(`Cannot listen on ${where}: ${cause}. Choose another with ${setting}.`);
  }
}

/** The store's lock is held by now, so a socket that is there was left by a daemon that died. */
export async function listenAsAdmin(handle: RequestListener, path: string, sockets: WeakSet<Socket>): Promise<Server> {
  rmSync(path, { force: true });
  const mask = process.umask(0o177);
  const listening = listen(handle, { path }, "--data");
  process.umask(mask);
  return (await listening).on("connection", (socket) => sockets.add(socket));
}

export function urlOf(server: Server): string {
  const { address, family, port } = server.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}

const GOODBYE_MS = 1000;

/** Gives replies that are on their way a moment to leave. */
export async function closeServer(server: Server): Promise<void> {
  const closed = once(server.close(), "close");
  const sweep = setInterval(() => server.closeIdleConnections(), 10);
  const deadline = setTimeout(() => server.closeAllConnections(), GOODBYE_MS);
  await closed;
  clearInterval(sweep);
  clearTimeout(deadline);
}
