/** The daemon's settings. The schema gives each one's meaning and default. */

import { availableParallelism } from "node:os";
import Type, { type Static } from "typebox";
import { HOST_PATTERN } from "./gateways/egress/hosts.ts";

const MIB = 2 ** 20;

const count = (description: string, value: number) => Type.Integer({ description, minimum: 1, default: value });
const closed = { additionalProperties: false, default: {} };

const Limits = Type.Object(
  {
    bodyBytes: count("A JSON request body", 8 * MIB),
    artifactBytes: count("One artifact", 100 * MIB),
    agentStorageBytes: count("The memory and artifacts of one agent", 10 * 1024 * MIB),
    toolOutputBytes: count("The most that is read of a tool's output", 16 * MIB),
    shownOutputBytes: count("The most of it that a model is shown; the whole becomes an artifact", 64 * 1024),
    toolSeconds: count("The wall time of one call to a plugin, an MCP server, an API or the web", 60),
    pluginCpuMs: count("The CPU time of one plugin call or JSONata expression", 1000),
    pluginMemoryBytes: count("The memory of one plugin call or JSONata expression", 64 * MIB),
    modelStallSeconds: count("The longest that a model may stay silent", 120),
    approvalSeconds: count("How long an approval waits, unless its hook says otherwise", 7 * 24 * 3600),
    streamStallSeconds: count("How long the reader of a stream may stop reading before it is dropped", 30),
    drainSeconds: count("How long running tool calls get to finish after SIGTERM", 30),
    queuedTurnsPerThread: count("Turns queued on one thread", 1000),
    queuedTurnsPerAgent: count("Turns queued for one agent", 10_000),
    queuedTurns: count("Turns queued in the daemon", 100_000),
    runningTurns: count("Turns running at once, those that wait aside", 10_000),
    ownSchedules: count("Schedules that an agent may make for itself", 100),
    ownSubscriptions: count("Subscriptions that an agent may make for itself", 100),
    ownScheduleSeconds: count("The soonest, and the most often, that an agent's own schedule fires", 60),
    feedDepth: count("The longest chain of feed messages that cause one another", 16),
    feedPublishesPerRoot: count("Feed messages that one message or turn may lead to", 256),
    mcpWaitSeconds: count("How long an MCP call is held for an approval before it answers that one is pending", 45),
  },
  closed,
);

export const Settings = Type.Object(
  {
    data: Type.String({ minLength: 1, default: "./data", description: "The data folder" }),
    toolsets: Type.String({ minLength: 1, default: "./toolsets", description: "The folder of plugins" }),
    keysDir: Type.Optional(Type.String({ minLength: 1, description: "The folder of keys; DATA/keys by default" })),
    host: Type.String({ minLength: 1, default: "127.0.0.1", description: "The address to listen on" }),
    port: Type.Integer({ minimum: 0, maximum: 65535, default: 7420, description: "0 takes any free port" }),
    workers: Type.Integer({
      minimum: 1,
      maximum: 64,
      default: Math.max(1, Math.min(8, availableParallelism() - 1)),
      description: "Threads that run agents; one fewer than the cores, up to 8, by default",
    }),
    apply: Type.Optional(
      Type.String({ minLength: 1, description: "A workspace file, applied at start and on SIGHUP" }),
    ),
    seed: Type.Optional(Type.String({ minLength: 1, description: "A workspace file, applied to a new data folder" })),
    logLevel: Type.Enum(["debug", "info", "warn", "error", "silent"], { default: "info" }),
    egress: Type.Object(
      {
        allow: Type.Array(Type.String({ pattern: HOST_PATTERN, "x-rule": "must be a host, or host:port" }), {
          default: [],
          description: "Loopback and private hosts that anything may reach, web.fetch included",
        }),
      },
      closed,
    ),
    sites: Type.Object(
      {
        port: Type.Optional(
          Type.Integer({
            minimum: 0,
            maximum: 65535,
            description: "Where sites are served; the API's port + 1 by default",
          }),
        ),
        url: Type.Optional(Type.String({ minLength: 1, description: "Their public address, behind a proxy" })),
      },
      closed,
    ),
    metrics: Type.Object(
      {
        port: Type.Optional(
          Type.Integer({
            minimum: 0,
            maximum: 65535,
            description: "Serves /metrics there, with no key, for Prometheus",
          }),
        ),
        host: Type.String({ minLength: 1, default: "127.0.0.1", description: "The address of that listener" }),
      },
      closed,
    ),
    search: Type.Optional(
      Type.Object(
        {
          provider: Type.Enum(["searxng", "brave"], { description: "What web.search asks" }),
          url: Type.Optional(
            Type.String({ minLength: 1, description: "The SearXNG server, or another address for Brave" }),
          ),
          apiKey: Type.Optional(Type.String({ minLength: 1, description: "Brave's key" })),
        },
        { additionalProperties: false },
      ),
    ),
    retention: Type.Object(
      {
        feedDays: Type.Optional(
          Type.Number({ exclusiveMinimum: 0, description: "Deletes feed messages older than this" }),
        ),
        threadDays: Type.Optional(
          Type.Number({ exclusiveMinimum: 0, description: "Deletes threads idle for this long" }),
        ),
      },
      closed,
    ),
    limits: Limits,
  },
  { additionalProperties: false },
);
export type Settings = Static<typeof Settings>;
export type Limits = Static<typeof Limits>;
