import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";

/**
 * A response that is pipelined behind another has no socket yet, so it can neither be cut off nor hear that its client
 * has left. This gives what to await before acting for it, which never settles if the connection closes first.
 */
export const turnOnConnection = (response: ServerResponse) => (response.socket ? undefined : once(response, "socket"));

/** Lets whatever holds a request open hear that its caller has left. */
export const whenGone = (reply: FastifyReply) => (giveUp: () => void) =>
  reply.raw.destroyed ? giveUp() : reply.raw.once("close", giveUp);

/** Calls back once the response is over, with whether all of it was handed to a connection that was still open. */
export function whenOver(response: ServerResponse, listener: (delivered: boolean) => void): void {
  const { socket } = response.req;
  let delivered = false;
  if (response.destroyed) return listener(false);
  // Node's own listener may close the connection, so this one goes first.
  response.prependOnceListener("finish", () => (delivered = !socket.destroyed && !socket.errored));
  response.once("close", () => listener(delivered));
}
