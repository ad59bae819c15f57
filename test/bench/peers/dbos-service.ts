import { DBOS } from "@dbos-inc/dbos-sdk";
import { runLoop, serveTurns } from "./agent-loop.ts";

// In its favour, threads stay in memory: each step's output is in the database, from which they could be rebuilt.
const threads = new Map<string, object[]>();

const turn = DBOS.registerWorkflow(
  (threadId: string, input: string) => {
    const messages = threads.get(threadId) ?? [];
    threads.set(threadId, messages);
    return runLoop(messages, input, (name, work) => DBOS.runStep(work, { name }));
  },
  { name: "turn" },
);

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.DATABASE_URL,
  runAdminServer: false,
  logLevel: "error",
});
await DBOS.launch();
serveTurns(turn);
