/** The sites' own listener. It opens only once there is a site, so a daemon with none needs no second port. */

import type { RequestListener, Server } from "node:http";
import { closeServer, listen, urlOf } from "../../api/listeners.ts";
import { messageOf, WritError } from "../../errors.ts";
import { StartError } from "../../start-error.ts";
import type { Services } from "../services.ts";
import { serveSite } from "./serve.ts";

export function createListener({ settings, store, blobs, log }: Services) {
  const { host, sites } = settings;
  const port = sites.port ?? (settings.port === 0 ? 0 : settings.port + 1);
  if (sites.url !== undefined && !/^https?:\/\/[^\s/?#]+[^\s?#]*$/.test(sites.url)) {
    throw new StartError("sites.url must be an http or https URL with no query, such as https://sites.example.com.");
  }
  let opening: Promise<Server> | undefined;
  let closed = false;

  const handle: RequestListener = (request, reply) =>
    void serveSite(store.durable, blobs.folder, request, reply).catch((err: unknown) => {
      log.error({ err }, "A request for a site met a fault");
      reply.destroy();
    });

  return {
    /** Gives the address that sites are under. After a failure, the next call tries again. */
    async open(): Promise<string> {
      if (closed) throw new WritError("unavailable", "The daemon is stopping.");
      opening ??= listen(handle, { host, port }, "sites.port").catch((error: unknown) => {
        opening = undefined;
        throw new WritError("unavailable", `Sites cannot be served. ${messageOf(error)}`);
      });
      const server = await opening;
      return sites.url?.replace(/\/$/, "") ?? urlOf(server);
    },

    async close(): Promise<void> {
      closed = true;
      await opening?.then(closeServer, () => {});
    },
  };
}
