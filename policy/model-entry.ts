import Type, { type Static } from "typebox";

const Price = Type.Object(
  {
    input: Type.Number({ minimum: 0 }),
    output: Type.Number({ minimum: 0 }),
    cachedInput: Type.Optional(Type.Number({ minimum: 0 })),
    cacheWrite: Type.Optional(Type.Number({ minimum: 0 })),
    image: Type.Optional(Type.Number({ minimum: 0, description: "USD for each image made, besides its tokens" })),
  },
  { additionalProperties: false, description: "USD per million tokens" },
);

/** The fields of a catalog entry that say how to reach and charge a model. A snapshot freezes all of them. */
export const ModelEntry = Type.Object({
  api: Type.Enum(["openai-chat", "openai-responses", "anthropic", "openai-images", "script"]),
  baseUrl: Type.String({ maxLength: 2048, description: "Includes /v1" }),
  model: Type.String({ minLength: 1, maxLength: 256, description: "The provider's name for it" }),
  connection: Type.Optional(Type.String()),
  contextTokens: Type.Optional(Type.Integer({ minimum: 1024 })),
  maxOutputTokens: Type.Optional(Type.Integer({ minimum: 1 })),
  price: Type.Optional(Price),
  tags: Type.Optional(Type.Array(Type.String({ minLength: 1, maxLength: 64 }), { maxItems: 32 })),
  options: Type.Optional(
    Type.Record(Type.String(), Type.Unknown(), { description: "Provider options, added to each request's body" }),
  ),
});

export type FrozenModel = Static<typeof ModelEntry> & {
  name: string;
  /** The operator named this address, so it may be a private one. */
  trusted: boolean;
};
