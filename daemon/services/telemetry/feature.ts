import type { Server, ServerResponse } from "node:http";
import Type from "typebox";
import { closeServer, listen, urlOf } from "../../api/listeners.ts";
import { route } from "../../api/route.ts";
import type { Feature } from "../../feature.ts";
import type { Services } from "../services.ts";
import type { Metrics } from "./metrics.ts";
import { watchSignals } from "./signals.ts";

/** The SDK reads the rest of the standard variables itself. */
async function openTraces(services: Services) {
  const { env } = process;
  const isOff = env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none";
  if (isOff || !(env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT)) return undefined;
  if ((env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL) === "grpc") {
    services.log.warn("Traces are sent over HTTP, not gRPC. Point the endpoint at the collector's HTTP port, 4318");
  }
  return (await import("./traces.ts")).createTraces(services);
}

export async function telemetryFeature(services: Services): Promise<Feature> {
  const { store, settings, log } = services;
  const traces = await openTraces(services);
  let loading: Promise<Metrics> | undefined;
  const metrics = () => (loading ??= import("./metrics.ts").then(({ createMetrics }) => createMetrics(services)));
  const report = (err: unknown) => log.error({ err }, "Metrics met a fault");
  const count = (note: (loaded: Metrics) => void) => void metrics().then(note).catch(report);

  watchSignals(store, {
    modelCall: (outcome) => count((loaded) => loaded.modelCall(outcome)),
    decision: (verdict) => count((loaded) => loaded.decision(verdict)),
    toolResult: (status) => count((loaded) => loaded.toolResult(status)),
    turnEnded(turn, address) {
      count((loaded) => loaded.turnEnded(turn, address));
      traces?.turnEnded(turn, address);
    },
  });

  async function answer(response: ServerResponse): Promise<void> {
    try {
      const { type, text } = await (await metrics()).scrape();
      response.writeHead(200, { "content-type": type }).end(text);
    } catch (error) {
      report(error);
      response.writeHead(500).end();
    }
  }

  let server: Server | undefined;
  return {
    routes: [
      route({
        method: "GET",
        path: "/metrics",
        summary: "Prometheus metrics for the whole daemon; the setting metrics.port serves them over TCP",
        access: "operator",
        reply: Type.String({ contentMediaType: "text/plain" }),
        handle: ({ reply }) => answer(reply.hijack().raw),
      }),
    ],
    async start() {
      const { host, port } = settings.metrics;
      if (port === undefined) return;
      server = await listen(
        ({ url }, response) =>
          void (url?.split("?")[0] === "/metrics" ? answer(response) : response.writeHead(404).end()),
        { host, port },
        "metrics.port",
      );
      log.info({ url: `${urlOf(server)}/metrics` }, "Metrics are served");
    },
    stop: () => Promise.all([server && closeServer(server), traces?.close()]),
  };
}
