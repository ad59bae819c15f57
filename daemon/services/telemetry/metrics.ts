/** The Prometheus metrics. Every label takes its values from a fixed list, and none names a workspace or an agent. */

import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { TurnError } from "../../../actors/records.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import { keys } from "../../store/keys.ts";
import { pages, type Reader } from "../../store/store.ts";
import { VERSION } from "../../version.ts";
import type { Services } from "../services.ts";
import type { SignalListener } from "./signals.ts";

const TURN_SECONDS = [0.01, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600, 86_400];
const CALL_STATUSES = ["ok", "error", "denied", "cancelled", "unknown"];

async function countKeys(store: Reader, prefixes: string[]): Promise<number> {
  let count = 0;
  for (const prefix of prefixes)
    for await (const page of pages(store, { prefix, keysOnly: true })) count += page.length;
  return count;
}

function addGauges(registry: Registry, { store, control, backlog }: Services): void {
  const registers = [registry];
  const gauge = (name: string, help: string, read: () => Promise<number> | number) =>
    new Gauge({
      name,
      help,
      registers,
      async collect() {
        this.set(await read());
      },
    });
  const inboxes = async () => (await control.records(ROOT).all(workspaces)).map(({ id }) => keys.inbox(id));
  let writable = 1;
  void store.failure.then(() => (writable = 0));

  gauge("writ_store_writable", "0 once a write to the store has failed", () => writable);
  gauge("writ_queued_turns", "Turns that have not been admitted", backlog.size);
  gauge("writ_busy_threads", "Threads with a turn that is running or ready to", () =>
    countKeys(store.durable, [keys.work]),
  );
  gauge("writ_open_waits", "Waits that are open", async () => countKeys(store.durable, await inboxes()));
  new Gauge({ name: "writ_info", help: "The version", labelNames: ["version"], registers }).set(
    { version: VERSION },
    1,
  );
}

export function createMetrics(services: Services) {
  const registry = new Registry();
  const registers = [registry];

  /** Each series starts at 0, or `rate` would miss its first rise. */
  function counter(name: string, help: string, label: string, values: string[]) {
    const metric = new Counter({ name, help, labelNames: [label], registers });
    for (const value of values) metric.inc({ [label]: value }, 0);
    return (value: string, amount = 1) => metric.inc({ [label]: value }, amount);
  }
  const turns = counter("writ_turns_total", "Turns that ended", "status", ["completed", "failed", "cancelled"]);
  const failures = counter("writ_turn_failures_total", "Turns that failed", "code", TurnError.properties.code.enum);
  const tokens = counter("writ_tokens_total", "Tokens of the turns that ended", "type", ["input", "output"]);
  const cached = new Counter({ name: "writ_cached_tokens_total", help: "Input tokens read from a cache", registers });
  const spend = new Counter({ name: "writ_spend_usd_total", help: "The cost of the turns that ended", registers });
  const seconds = new Histogram({
    name: "writ_turn_duration_seconds",
    help: "From a turn's post to its end, queue and waits included",
    buckets: TURN_SECONDS,
    registers,
  });

  const listener: SignalListener = {
    modelCall: counter("writ_model_calls_total", "Requests to models", "outcome", ["ok", "error"]),
    decision: counter("writ_decisions_total", "Calls by verdict", "verdict", ["allow", "ask", "block", "deny"]),
    toolResult: counter("writ_tool_calls_total", "Calls by result", "status", CALL_STATUSES),
    turnEnded({ status, error, usage, createdAt, endedAt }) {
      turns(status);
      if (error) failures(error.code);
      tokens("input", usage.inputTokens);
      tokens("output", usage.outputTokens);
      cached.inc(usage.cachedInputTokens);
      spend.inc(usage.usd);
      seconds.observe(Math.max(0, Date.parse(endedAt) - Date.parse(createdAt)) / 1000);
    },
  };
  addGauges(registry, services);

  let watchesProcess = false;
  async function scrape(): Promise<{ type: string; text: string }> {
    // These keep a timer running, which a daemon that nobody scrapes can do without.
    if (!watchesProcess) collectDefaultMetrics({ register: registry });
    watchesProcess = true;
    return { type: registry.contentType, text: await registry.metrics() };
  }
  return { ...listener, scrape };
}
export type Metrics = ReturnType<typeof createMetrics>;
