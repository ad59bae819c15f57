import { call, useDaemon } from "../../support/daemon.ts";
import { addBank } from "../../support/held-server.ts";

export const daemon = useDaemon({
  limits: {
    queuedTurnsPerThread: 20,
    queuedTurnsPerAgent: 30,
    runningTurns: 24,
    drainSeconds: 3,
    streamStallSeconds: 1,
  },
});

export const SLEEP = call("wait.sleep", { seconds: 600 });
export const PAY = "tool:workspace:bank.pay";
export const ASK = { on: "tool.before", tool: PAY, do: "ask" };

export const statuses = (items: any[]) => items.map(({ status }) => String(status));
export const times = <Value>(count: number, make: (index: number) => Value) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** A workspace with a strict mock model, a bank, and an agent that may use both. */
export async function setUp(context: any, script?: any, profile: object = {}, entry: object = {}) {
  const api = await daemon.workspace();
  const [mock, bank] = [await api.model(context, script, entry), await addBank(context, api)];
  const agent = await api.agent({ models: ["mock"], ...profile });
  return {
    api,
    mock,
    bank,
    agent,
    cancel: (turn: any, body = {}) => api.post(`${agent.path}/turns/${turn.id}/cancel`, body),
    check: (input: object, tool = "bank.pay") => api.post(`${agent.path}/check`, { tool, input }),
    paid: () => bank.requests.map(({ text }) => JSON.parse(text).amount),
  };
}

export const withHooks = (context: any, ...hooks: object[]) => setUp(context, undefined, { hooks });
