// A toolset that needs no network, for trying out roles and hooks. It moves no real money.
import { defineToolset } from "writd/plugin";

const ORDERS = [
  { order: "A1", region: "eu", total: 120, status: "delivered" },
  { order: "A2", region: "us", total: 45, status: "delivered" },
  { order: "A3", region: "eu", total: 900, status: "shipped" },
];

export default defineToolset({
  description: "Sample orders and refunds",
  tools: {
    lookup: {
      description: "Look up an order",
      input: {
        type: "object",
        properties: { order: { type: "string", description: "The order's id, such as A1" } },
        required: ["order"],
        additionalProperties: false,
      },
      effect: "read",
      run(input) {
        const found = ORDERS.find(({ order }) => order === input.order);
        if (!found) throw new Error(`There is no order ${input.order}.`);
        return found;
      },
    },
    refund: {
      description: "Refund an amount on an order",
      input: {
        type: "object",
        properties: {
          order: { type: "string", description: "The order's id, such as A1" },
          region: { type: "string", description: "Where the order was placed, such as eu or us" },
          amount: { type: "number", exclusiveMinimum: 0 },
        },
        required: ["order", "region", "amount"],
        additionalProperties: false,
      },
      effect: "write",
      run({ order, region, amount }) {
        return { refunded: true, order, region, amount };
      },
    },
  },
});
