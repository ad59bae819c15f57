/** What Writ adds to an MCP call: the official client calls one server, directly and through an agent, by turns. */

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { REVISIONS, type Revision, startMcpServer } from "../support/mcp-server.ts";
import { median, percentile, report, timeMs, withDaemon } from "./harness.ts";

const WARM_UP = 4000;
const CALLS = 2000;

async function connect(revision: Revision, url: string, headers = {}): Promise<Client> {
  const mode = revision === "2026-07-28" ? { pin: revision } : "legacy";
  const client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  return client;
}

async function timeCall(client: Client, name: string, amount: number): Promise<number> {
  return timeMs(async () => {
    const { content, isError } = await client.callTool({ name, arguments: { amount } });
    if (isError) throw new Error(`The call failed: ${JSON.stringify(content)}`);
  });
}

export default async () => {
  for (const revision of REVISIONS) {
    const server = await startMcpServer(revision, [{ name: "pay" }]);
    await withDaemon({}, async (daemon) => {
      await daemon.admin.post("/v1/toolsets", { name: "shop", kind: "mcp", url: server.url });
      const allow = [{ tool: "tool:workspace:shop.pay", where: [{ path: "input.amount", op: "gte", value: 0 }] }];
      const agent = await daemon.admin.agent({ allow, models: [] });
      const { key } = await daemon.admin.post("/v1/api-keys", { name: "bench", agentId: agent.id });
      const direct = await connect(revision, server.url);
      const governed = await connect(revision, `${daemon.url}${agent.path}/mcp`, { authorization: `Bearer ${key}` });
      const [directMs, governedMs]: number[][] = [[], []];
      let cpuMs = 0;
      for (let index = 0; index < WARM_UP + CALLS; index++) {
        if (index === WARM_UP) cpuMs = daemon.usage().cpuMs;
        directMs.push(await timeCall(direct, "pay", index));
        governedMs.push(await timeCall(governed, "shop__pay", index));
      }
      const [before, after] = [directMs.slice(WARM_UP), governedMs.slice(WARM_UP)];
      report(`${revision}, a write, called directly, median`, median(before), "ms");
      report(`${revision}, added by Writ, median`, median(after) - median(before), "ms", { atMost: 3 });
      report(`${revision}, added by Writ, 99th percentile`, percentile(after, 0.99) - percentile(before, 0.99), "ms");
      report(`${revision}, the daemon's CPU time per call`, (daemon.usage().cpuMs - cpuMs) / CALLS, "ms");
      await Promise.all([direct.close(), governed.close()]);
    }).finally(() => server.close());
  }
};
