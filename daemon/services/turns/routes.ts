/** Starts, awaits and cancels turns. */

import Type, { type Static } from "typebox";
import type { Part } from "../../../actors/model-port.ts";
import { JsonObject, Turn } from "../../../actors/records.ts";
import { hasEnded } from "../../../actors/turn-status.ts";
import { whenGone } from "../../api/delivery.ts";
import { idempotencyKeyOf } from "../../api/headers.ts";
import { queryOf } from "../../api/paging.ts";
import { agentRoutes, type Call, type Route } from "../../api/route.ts";
import type { Control } from "../../control/control.ts";
import { ThreadFacts } from "../../control/permissions.ts";
import { invalid } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import { checkUserSchema } from "../../validation.ts";
import { type Attachments, decodeImage, type Image } from "../artifacts/attachments.ts";
import { type Follower, isSettled } from "./follow.ts";
import type { History, TurnAddress } from "./history.ts";
import { locatorIn, READING } from "./history-routes.ts";
import type { Posting, Turns } from "./turns.ts";

const TextPart = Type.Object({ type: Type.Literal("text"), text: Type.String() }, { additionalProperties: false });

const ImagePart = Type.Object(
  {
    type: Type.Literal("image"),
    data: Type.String({ description: "A PNG, JPEG, GIF or WebP file, in base64 or as a data: URL" }),
    mediaType: Type.Optional(Type.String({ description: "Not needed: the type is read from the data" })),
  },
  { additionalProperties: false },
);

export const TurnBody = Type.Object(
  {
    input: Type.Union([Type.String(), Type.Array(Type.Union([TextPart, ImagePart]), { minItems: 1, maxItems: 100 })]),
    threadId: Type.Optional(Type.String({ minLength: 1, pattern: "^\\w+$", "x-rule": "must be a thread's id" })),
    thread: Type.Optional(ThreadFacts),
    wait: Type.Optional(Type.Boolean({ description: "Answer only once the turn ends or waits" })),
    outputSchema: Type.Optional(JsonObject),
    metadata: Type.Optional(JsonObject),
  },
  { additionalProperties: false },
);
export type TurnBody = Static<typeof TurnBody>;

function partsOf(input: TurnBody["input"]): { parts: Part[]; images: Image[] } {
  const given = typeof input === "string" ? [{ type: "text", text: input } as const] : input;
  const read = given.map((part, index) =>
    part.type === "text" ? { part } : decodeImage(`input[${index}].data`, part.data),
  );
  const parts = read.map(({ part }) => part);
  if (parts.every((part) => part.type === "text" && part.text.trim() === "")) throw invalid("input", "is empty");
  return { parts, images: read.filter((item) => "bytes" in item) };
}

interface Needs {
  store: Store;
  control: Control;
  turns: Turns;
  attachments: Attachments;
  history: History;
  follower: Follower;
}

type Held = Pick<Call, "reply">;

export function turnRoutes({ store, control, turns, attachments, history, follower }: Needs): Route[] {
  const agentRoute = agentRoutes(control);
  const locate = locatorIn(history);

  function hold(call: Held, address: TurnAddress, until: (turn: Turn) => boolean): Promise<Turn> {
    return follower.follow(address, until, whenGone(call.reply));
  }

  async function settled(call: Held, address: TurnAddress): Promise<Turn> {
    const turn = await hold(call, address, isSettled);
    call.reply.code(hasEnded(turn) || turn.status === "waiting" ? 200 : 202);
    return turn;
  }

  return [
    agentRoute({
      method: "POST",
      path: "/turns",
      summary: "Start a turn, on a new thread or on an existing one",
      access: ["turns"],
      agentKeys: true,
      body: TurnBody,
      reply: Turn,
      status: 202,
      async handle({ caller, agent, body, request, reply }) {
        const { input, threadId, thread = {}, wait, outputSchema, metadata } = body;
        if (threadId !== undefined && body.thread)
          throw invalid("thread", "describes a new thread, so leave out threadId");
        checkUserSchema("outputSchema", outputSchema);
        const { parts, images } = partsOf(input);
        const posting: Posting = {
          thread: threadId ?? thread,
          request: { trigger: "api", input: parts, outputSchema, metadata },
          idempotencyKey: idempotencyKeyOf(request),
        };
        const address = await attachments.post(turns, caller, agent, posting, images);
        // A message that answers a question finds its turn still waiting on disk, until the answer is there too.
        if (!wait || threadId !== undefined) await store.flush();
        return wait ? settled({ reply }, address) : history.turn(address);
      },
    }),
    agentRoute({
      ...READING,
      path: "/turns/:id",
      summary: "Read a turn",
      query: queryOf({ wait: Type.Optional(Type.Boolean({ description: "Answer only once it ends or waits" })) }),
      reply: Turn,
      handle: async (call) =>
        call.query.wait ? hold(call, await locate(call), isSettled) : history.turn(await locate(call)),
    }),
    agentRoute({
      method: "POST",
      path: "/turns/:id/cancel",
      summary: "Cancel a turn, and answer once it has ended",
      access: ["turns"],
      agentKeys: true,
      query: queryOf({ wait: Type.Optional(Type.Boolean({ default: true })) }),
      body: Type.Object({ reason: Type.Optional(Type.String({ maxLength: 4096 })) }, { additionalProperties: false }),
      reply: Turn,
      async handle(call) {
        const address = await locate(call);
        await turns.cancel(call.caller, address, call.body.reason);
        return call.query.wait ? hold(call, address, hasEnded) : history.turn(address);
      },
    }),
  ];
}
