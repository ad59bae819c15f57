import type { Catalog, Condition } from "../../policy/index.ts";

export const FETCH = "tool:builtin:web.fetch";
export const SEARCH = "tool:builtin:web.search";
export const REFUND = "tool:workspace:billing.refund";

export const refundWhere = (...where: Condition[]) => ({ tool: REFUND, where });

const object = (properties: object) => ({ type: "object", properties });
const items = { type: "array", items: { $ref: "#/$defs/item" } };

export const catalog: Catalog = new Map([
  [FETCH, { input: object({ url: { type: "string" } }) }],
  [SEARCH, { input: object({ query: { type: "string" } }) }],
  [
    REFUND,
    {
      input: {
        ...object({
          region: { type: "string", enum: ["eu", "uk", "us"] },
          amount: { type: "number" },
          count: { type: "integer", minimum: 1 },
          items,
          extra: { type: "object" },
          payee: { anyOf: [object({ iban: { type: "string" } }), { type: "null" }] },
        }),
        $defs: { item: object({ amount: { type: "number" }, parts: items }) },
      },
    },
  ],
]);
