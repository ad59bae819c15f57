import Type, { type Static } from "typebox";
import { parseSelector } from "../../../policy/selector.ts";
import { toolIdFor } from "../../../policy/tool-names.ts";
import { sendJsonLines } from "../../api/json-lines.ts";
import { decodeCursor, encodeCursor, type Page, PageOf, PageQuery, queryOf } from "../../api/paging.ts";
import { type Route, route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { agents } from "../../control/kinds/agents.ts";
import { invalid } from "../../errors.ts";
import type { IndexedCall } from "../../store/call-index.ts";
import type { Store } from "../../store/store.ts";
import { parseInstant } from "../../validation.ts";
import { type CallFilter, calledEvent, RecordedCall, recordedCall, searchCalls, VERDICTS } from "./search.ts";

/** A page ends early rather than look further, so no filter makes a request cost more than this. */
const MAX_SCANNED = 50_000;
const MAX_PAGE_BYTES = 16 * 2 ** 20;
const EXPORT_PAGE_CALLS = 500;

export const Period = queryOf({
  since: Type.Optional(Type.String({ description: "From this time on, such as 2030-01-31T09:00:00Z" })),
  until: Type.Optional(Type.String({ description: "Before this time" })),
});

export function periodOf({ since, until }: Static<typeof Period>): Pick<CallFilter, "since" | "until"> {
  return {
    since: since === undefined ? undefined : parseInstant("since", since),
    until: until === undefined ? undefined : parseInstant("until", until),
  };
}

const ONE_VERDICT = `(${VERDICTS.join("|")})`;

const CallQuery = queryOf({
  agent: Type.Optional(Type.String({ description: "An id or a name" })),
  tool: Type.Optional(Type.String({ description: "A selector, or a name such as billing.refund or billing.*" })),
  verdict: Type.Optional(
    Type.String({
      pattern: `^${ONE_VERDICT}(,${ONE_VERDICT})*$`,
      "x-rule": `must be ${VERDICTS.join(", ")}, or several of them with commas between`,
    }),
  ),
  ...Period.properties,
});
export type CallQuery = Static<typeof CallQuery>;

export function callRoutes({ control, store }: { control: Control; store: Store }): Route[] {
  async function filterOf(workspaceId: string, { agent, tool, verdict, ...period }: CallQuery): Promise<CallFilter> {
    const selector = tool === undefined ? undefined : parseSelector(toolIdFor(tool));
    if (tool !== undefined && !selector)
      throw invalid("tool", "must be like billing.refund, billing.* or tool:builtin:*");
    return {
      workspaceId,
      agentId: agent === undefined ? undefined : (await control.records(workspaceId).get(agents, agent)).id,
      tool: selector,
      verdicts: VERDICTS.filter((each) => verdict?.includes(each) ?? true),
      ...periodOf(period),
    };
  }

  async function read(workspaceId: string, call: IndexedCall): Promise<RecordedCall | undefined> {
    const agent = await control.records(workspaceId).find(agents, call.agentId);
    const event = agent && (await calledEvent(store.durable, workspaceId, call));
    return event && recordedCall(call, event, agent.name);
  }

  async function page(filter: CallFilter, limit: number, cursor: string | undefined): Promise<Page<RecordedCall>> {
    const data: RecordedCall[] = [];
    let [bytes, scanned, last] = [0, 0, ""];
    for await (const stretch of searchCalls(store.durable, { ...filter, before: decodeCursor(cursor) })) {
      for (const call of stretch.calls) {
        if (data.length === limit || bytes > MAX_PAGE_BYTES) return { data, nextCursor: encodeCursor(last) };
        const found = await read(filter.workspaceId, call);
        if (found) data.push(found);
        bytes += call.input.length || JSON.stringify(found?.input ?? "").length;
        last = call.position;
      }
      scanned += stretch.scanned;
      if (stretch.next && (data.length === limit || scanned >= MAX_SCANNED)) {
        return { data, nextCursor: encodeCursor(stretch.next) };
      }
    }
    return { data, nextCursor: null };
  }

  async function* everyPage(filter: CallFilter): AsyncGenerator<RecordedCall[]> {
    for (let cursor: string | null = ""; cursor !== null; ) {
      const { data, nextCursor } = await page(filter, EXPORT_PAGE_CALLS, cursor);
      yield data;
      cursor = nextCursor;
    }
  }

  return [
    route({
      method: "GET",
      path: "/v1/calls",
      summary: "Search the workspace's calls, newest first. A page may be short, or empty, and still have a next one",
      access: ["read"],
      query: queryOf({ ...CallQuery.properties, ...PageQuery.properties }),
      reply: PageOf(RecordedCall),
      handle: async ({ caller, query }) =>
        page(await filterOf(caller.workspaceId, query), query.limit ?? 100, query.cursor),
    }),
    route({
      method: "GET",
      path: "/v1/calls/export",
      summary: "Stream every matching call as JSON Lines, newest first",
      access: ["read"],
      query: CallQuery,
      reply: RecordedCall,
      handle: async ({ caller, query, reply }) =>
        sendJsonLines(reply, everyPage(await filterOf(caller.workspaceId, query))),
    }),
  ];
}
