import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { askModel, runTool, serveTurns } from "./agent-loop.ts";

const checkpointer = SqliteSaver.fromConnString(process.env.DATABASE_FILE!);
// As shipped, a checkpoint does not survive a power cut.
checkpointer.db.pragma("journal_mode = WAL");
checkpointer.db.pragma("synchronous = FULL");

const State = Annotation.Root({
  messages: Annotation<any[]>({ reducer: (earlier, later) => earlier.concat(later), default: () => [] }),
});

const graph = new StateGraph(State)
  .addNode("model", async ({ messages }) => ({ messages: [await askModel(messages)] }))
  .addNode("tools", async ({ messages }) => ({ messages: await Promise.all(messages.at(-1).tool_calls.map(runTool)) }))
  .addEdge(START, "model")
  .addConditionalEdges("model", ({ messages }) => (messages.at(-1).tool_calls ? "tools" : END))
  .addEdge("tools", "model")
  .compile({ checkpointer });

serveTurns(async (threadId, content) => {
  const options = { configurable: { thread_id: threadId }, durability: "sync" } as const;
  return (await graph.invoke({ messages: [{ role: "user", content }] }, options)).messages.at(-1).content;
});
