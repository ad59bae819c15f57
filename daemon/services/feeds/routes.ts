import Type from "typebox";
import { maxValuesOf } from "../../api/body.ts";
import { idempotencyKeyOf } from "../../api/headers.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { type Call, type Route, route } from "../../api/route.ts";
import { feeds } from "../../control/kinds/feeds.ts";
import { ROOT, workspaces } from "../../control/kinds/workspaces.ts";
import { WritError } from "../../errors.ts";
import { type FeedAddress, feedKeys } from "../../store/feed-keys.ts";
import { seqKey } from "../../store/keys.ts";
import type { Services } from "../services.ts";
import type { Feeds } from "./feeds.ts";
import { readWebhook } from "./ingest.ts";
import { FeedMessage, messageView, Seq } from "./message.ts";

const Ingested = Type.Object({ id: Type.String(), seq: Type.Integer(), duplicate: Type.Boolean() });

export function feedRoutes({ publish }: Feeds, { control, store, keyring, limits }: Services): Route[] {
  async function feedIn({ caller: { workspaceId }, param }: Pick<Call, "caller" | "param">): Promise<FeedAddress> {
    return { workspaceId, feedId: (await control.records(workspaceId).get(feeds, param("id"))).id };
  }

  return [
    route({
      method: "GET",
      path: "/v1/feeds/:id/messages",
      summary: "List a feed's messages, oldest first unless `order` is desc",
      access: ["read"],
      query: queryOf({
        ...PageQuery.properties,
        after: Type.Optional(Seq),
        order: Type.Optional(Type.Enum(["asc", "desc"])),
      }),
      reply: PageOf(FeedMessage),
      async handle(call) {
        const { after = 0, order } = call.query;
        const range = {
          prefix: feedKeys.messages(await feedIn(call)),
          after: seqKey(after),
          reverse: order === "desc",
        };
        return pageOf(store.durable, range, call.query, ([, message]) => messageView(JSON.parse(message)));
      },
    }),
    route({
      method: "POST",
      path: "/v1/feeds/:id/messages",
      summary: "Publish a message",
      access: ["publish"],
      body: Type.Object({ data: Type.Unknown() }, { additionalProperties: false }),
      reply: FeedMessage,
      status: 201,
      async handle(call) {
        const key = idempotencyKeyOf(call.request);
        const once = key === undefined ? undefined : { key: `api/${key}` };
        const { message } = await publish(await feedIn(call), { publisher: call.caller.name, ...call.body, once });
        await store.flush();
        return messageView(message);
      },
    }),
    route({
      method: "POST",
      path: "/v1/ingest/:workspace/:feed",
      summary: "Take a webhook as its sender sends it, verified by the feed's ingest secret",
      access: "public",
      bodyHandling: "bytes",
      reply: Ingested,
      status: 202,
      async handle({ param, body, request }) {
        const workspace = await control.records(ROOT).find(workspaces, param("workspace"));
        const feed = workspace && (await control.records(workspace.id).find(feeds, param("feed")));
        if (!workspace || !feed?.ingest || !feed.hidden) {
          throw new WritError("not_found", "No feed takes webhooks at this address. Check it, and the feed's ingest.");
        }
        const publication = readWebhook(feed.ingest.verify, keyring.vault.open(feed.hidden.sealed), {
          header: (name) => request.headers[name]?.toString(),
          body: Buffer.isBuffer(body) ? body : Buffer.alloc(0),
          nowMs: Date.now(),
          maxValues: maxValuesOf(limits),
        });
        const { message, duplicate } = await publish({ workspaceId: workspace.id, feedId: feed.id }, publication);
        await store.flush();
        return { id: message.id, seq: message.seq, duplicate };
      },
    }),
  ];
}
