import type { ServerResponse } from "node:http";

/** Calls back once the response is over, with whether all of it was handed to a connection that was still open. */
export function whenOver(response: ServerResponse, listener: (delivered: boolean) => void): void {
  const { socket } = response.req;
  let delivered = false;
  if (response.destroyed) return listener(false);
  // Node's own listener may close the connection, so this one goes first.
  response.prependOnceListener("finish", () => (delivered = !socket.destroyed && !socket.errored));
  response.once("close", () => listener(delivered));
}
