/** Everything that the daemon offers. A new service is one line here. */

import { consoleFeature } from "./console/feature.ts";
import { controlFeature } from "./control/feature.ts";
import type { Feature } from "./feature.ts";
import { analysisFeature } from "./services/analysis/feature.ts";
import { artifactsFeature } from "./services/artifacts/feature.ts";
import { backupFeature } from "./services/backup/feature.ts";
import { callsFeature } from "./services/calls/feature.ts";
import { chatFeature } from "./services/chat/feature.ts";
import { delegationFeature } from "./services/delegation/feature.ts";
import { feedsFeature } from "./services/feeds/feature.ts";
import { imagesFeature } from "./services/images/feature.ts";
import { mcpFeature } from "./services/mcp/feature.ts";
import { memoryFeature } from "./services/memory/feature.ts";
import { retentionFeature } from "./services/retention/feature.ts";
import { schedulesFeature } from "./services/schedules/feature.ts";
import type { Services } from "./services/services.ts";
import { sitesFeature } from "./services/sites/feature.ts";
import { telemetryFeature } from "./services/telemetry/feature.ts";
import { threadsFeature } from "./services/threads/feature.ts";
import { turnsFeature } from "./services/turns/feature.ts";
import { waitsFeature } from "./services/waits/feature.ts";
import { webFeature } from "./services/web/feature.ts";

export const FEATURES: ((services: Services) => Feature | Promise<Feature>)[] = [
  controlFeature,
  threadsFeature,
  turnsFeature,
  waitsFeature,
  memoryFeature,
  webFeature,
  artifactsFeature,
  sitesFeature,
  imagesFeature,
  schedulesFeature,
  feedsFeature,
  delegationFeature,
  callsFeature,
  analysisFeature,
  mcpFeature,
  chatFeature,
  consoleFeature,
  backupFeature,
  retentionFeature,
  telemetryFeature,
];
