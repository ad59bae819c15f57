import type { Feature } from "../../feature.ts";
import { arrangementRoutes } from "../arrangements/routes.ts";
import type { Services } from "../services.ts";
import { createScheduler } from "./scheduler.ts";
import { scheduleTools } from "./tools.ts";

export function schedulesFeature(services: Services): Feature {
  const needs = { ...services, post: services.turns.post, now: () => Date.now() };
  const scheduler = createScheduler(needs);
  return {
    tools: scheduleTools(scheduler, needs),
    routes: arrangementRoutes(scheduler.arrangements, services),
    due: { schedule: scheduler.fire },
    eraser: scheduler.arrangements.eraser,
    start: scheduler.start,
    stop: scheduler.stop,
  };
}
