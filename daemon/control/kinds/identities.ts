import Type, { type Static } from "typebox";
import { JsonObject } from "../../../actors/records.ts";
import { invalid } from "../../errors.ts";
import { bodySchema, type Kind } from "../kind.ts";

export const DEFAULT_IDENTITY = "default";

const Body = bodySchema({ attributes: Type.Optional(JsonObject) });

export const identities: Kind<Static<typeof Body>, { attributes: Record<string, unknown> }> = {
  plural: "identities",
  singular: "identity",
  idPrefix: "idn",
  usedByReference: true,
  body: Body,
  build({ name, attributes = {} }) {
    // A secret that was meant for this identity alone would be shared with every agent.
    if (name === "workspace") throw invalid("name", "is what a connection's owner calls the workspace; pick another");
    return { attributes };
  },
};
