import { messageOf } from "../../errors.ts";
import type { Feature } from "../../feature.ts";
import { kindPrefix } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import { createListener } from "./listener.ts";
import { siteRoutes } from "./routes.ts";
import { createSites, SITES, sitePrefix, TOKENS } from "./sites.ts";
import { siteTools } from "./tools.ts";

/** A simulation brings a listener that opens no port. */
export function sitesFeature(services: Services, listener = createListener(services)): Feature {
  const { store, log } = services;
  const sites = createSites(services, listener.open);
  return {
    tools: siteTools(sites, store),
    routes: siteRoutes(services, sites),
    eraser: {
      subject: (owner) => sites.erase(sitePrefix(owner)),
      agent: (agent) => sites.erase(kindPrefix(SITES, agent)),
    },
    async start() {
      const [any] = await store.range({ prefix: TOKENS, limit: 1 });
      // Any agent may have published one, and that must not decide whether the daemon can start.
      if (any) await listener.open().catch((error: unknown) => log.error(messageOf(error)));
    },
    stop: listener.close,
  };
}
