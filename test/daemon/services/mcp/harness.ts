import { EventEmitter, once } from "node:events";
import type { TestContext } from "node:test";
import { Client, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import type { TestDaemon } from "../../../support/daemon.ts";
import { type MockTool, type Revision, startMcpServer, textResult } from "../../../support/mcp-server.ts";

export const ASK = { on: "tool.before", tool: "tool:workspace:shop.pay", do: "ask", message: "Payments need a person" };

export const textOf = (result: any): string => result.content[0].text;
export const statusOf = (result: any): string => result._meta["writ/status"];
export const turnOf = (result: any) => ({ id: result._meta["writ/turnId"] as string });
export const waitOf = (result: any) => ({ id: result._meta["writ/waitId"] as string });

export async function connectClient(context: TestContext, revision: Revision, transport: Transport) {
  const mode = revision === "2026-07-28" ? { pin: revision } : "legacy";
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  context.after(() => client.close());
  return client;
}

/** An agent with the toolset `shop`, whose `pay` counts its runs, and stalls on `{ hold: true }` until let go. */
export async function shop(daemon: TestDaemon, context: TestContext, profile: object = {}, more: MockTool[] = []) {
  const gate = new EventEmitter();
  let runs = 0;
  async function run(input: any) {
    const number = ++runs;
    const open = input.hold && once(gate, "open");
    gate.emit("run");
    await open;
    return textResult(`run ${number}`);
  }
  const upstream = await startMcpServer("2026-07-28", [{ name: "pay", run }, { name: "look", run }, ...more]);
  context.after(() => upstream.close());
  const workspace = await daemon.workspace();
  await workspace.post("/v1/toolsets", { name: "shop", kind: "mcp", url: upstream.url, effects: { look: "read" } });
  const agent = await workspace.agent({ models: [], ...profile });
  const key = await workspace.key({ agentId: agent.id });
  return {
    workspace,
    agent,
    key,
    gate,
    runs: () => runs,
    async started(count: number) {
      while (runs < count) await once(gate, "run");
    },
    connect(revision: Revision = "2026-07-28", secret = key.secret) {
      const requestInit = { headers: { authorization: `Bearer ${secret}` } };
      const url = new URL(`${daemon.url()}${agent.path}/mcp`);
      return connectClient(context, revision, new StreamableHTTPClientTransport(url, { requestInit }));
    },
    /** The one turn that there is, once it has ended or parked. */
    async onlyTurn() {
      for (;;) {
        const [turn] = (await workspace.get(`${agent.path}/turns`)).data;
        if (turn) return agent.settled(turn);
      }
    },
  };
}
