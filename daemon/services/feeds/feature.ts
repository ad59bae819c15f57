import type { Feature } from "../../feature.ts";
import { arrangementRoutes } from "../arrangements/routes.ts";
import type { Services } from "../services.ts";
import { createFeeds } from "./feeds.ts";
import { feedRoutes } from "./routes.ts";
import { messageTools, subscriptionTools } from "./tools.ts";

export function feedsFeature(services: Services): Feature {
  const feeds = createFeeds({
    ...services,
    feedDays: services.settings.retention.feedDays,
    post: services.turns.post,
    answer: services.waits.answer,
    now: () => Date.now(),
    report: (err) => services.log.error({ err }, "A feed's delivery met a fault"),
  });
  return {
    tools: [...messageTools(feeds, services), ...subscriptionTools(feeds, services)],
    routes: [...feedRoutes(feeds, services), ...arrangementRoutes(feeds.arrangements, services)],
    due: feeds.due,
    eraser: feeds.eraser,
    start: feeds.start,
    stop: feeds.stop,
  };
}
