import type { Feature } from "../feature.ts";
import type { Services } from "../services/services.ts";
import type { DueHandler } from "../store/due.ts";
import { fileRoutes } from "./files.ts";
import { sessionRoutes } from "./session-routes.ts";
import { viewRoutes } from "./view-routes.ts";

export function consoleFeature(services: Services): Feature {
  let listeningOn = "";
  const dropExpired: DueHandler<string> = async ({ key, value: grantKey }) =>
    services.store.stage([
      [key, null],
      [grantKey, null],
    ]);
  return {
    routes: [...fileRoutes(), ...sessionRoutes(services.control, () => listeningOn), ...viewRoutes(services)],
    due: { consoleGrant: dropExpired },
    start: ({ url }) => (listeningOn = url),
  };
}
