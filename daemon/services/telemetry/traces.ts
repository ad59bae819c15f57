/**
 * Exports a trace for each turn that ends. It is worked out from the journal, so it is whole even if the turn waited
 * for a week or outlived a restart, and nothing is held meanwhile.
 */

import { type Context, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Logger } from "pino";
import type { Event } from "../../../actors/events.ts";
import type { ThreadAddress } from "../../../actors/ports.ts";
import { verifySnapshot } from "../../../policy/snapshot.ts";
import { checkWith } from "../../ed25519.ts";
import { messageOf } from "../../errors.ts";
import { readEvents } from "../../store/journal.ts";
import { VERSION } from "../../version.ts";
import type { Services } from "../services.ts";
import type { EndedTurn } from "./signals.ts";
import { type SpanPlan, stepSpans, turnSpan } from "./spans.ts";

/** Past this many turns whose events are being read, a trace is dropped, so that tracing cannot hold the daemon up. */
const MAX_PENDING = 2048;

/** The SDK reports failures only to a global logger. This says so once, until an export succeeds again. */
function reportingExporter(log: Logger): SpanExporter {
  const exporter = new OTLPTraceExporter();
  let failing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error && !failing) log.warn(`Traces cannot be exported: ${messageOf(result.error)}`);
        failing = result.error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}

export function createTraces({ store, configs, keyring, log }: Services) {
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "writ", "service.version": VERSION }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(reportingExporter(log))],
  });
  const tracer = provider.getTracer("writ", VERSION);
  const pending = new Set<Promise<void>>();

  function emit({ name, kind, from, to, attributes }: SpanPlan, parent: Context): Context {
    const span = tracer.startSpan(name, { kind, attributes, startTime: new Date(from) }, parent);
    if (attributes["error.type"] !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(new Date(to));
    return trace.setSpan(parent, span);
  }

  async function snapshotIn([first]: Event[]) {
    if (first?.type !== "turn.started") return undefined;
    const outcome = await verifySnapshot(first.data.snapshot, checkWith(keyring.keySet()), (claims) =>
      configs.find(claims.workspaceId, claims.configSha256),
    );
    return "snapshot" in outcome ? outcome.snapshot : undefined;
  }

  async function traceTurn(turn: EndedTurn, address: ThreadAddress): Promise<void> {
    // The rest of the turn's last batch is still being staged.
    await Promise.resolve().then(store.flush);
    const { first, last } = turn.span;
    const stretch = first === undefined ? [] : await readEvents(store.durable, address, first, last);
    const events = stretch.filter(({ turnId }) => turnId === turn.id);
    const snapshot = await snapshotIn(events);
    const context = emit(turnSpan(turn, address.workspaceId, snapshot), ROOT_CONTEXT);
    for (const plan of snapshot ? stepSpans(snapshot, events) : []) emit(plan, context);
  }

  return {
    turnEnded(turn: EndedTurn, address: ThreadAddress): void {
      if (pending.size >= MAX_PENDING) return;
      const tracing = traceTurn(turn, address)
        .catch((err: unknown) => log.warn({ err }, "A turn could not be traced"))
        .finally(() => pending.delete(tracing));
      pending.add(tracing);
    },

    /** Sends what is left. The exporter has already logged why, if it cannot. */
    async close(): Promise<void> {
      await Promise.all(pending);
      await provider.shutdown().catch(() => {});
    },
  };
}
