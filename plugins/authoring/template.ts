/** The file that `writ plugin new` writes. */
export function pluginTemplate(name: string): string {
  return `import { defineToolset } from "writd/plugin";

export default defineToolset({
  description: ${JSON.stringify(`The ${name} tools`)},
  // All that fetch may reach, such as "api.example.com".
  hosts: [],
  tools: {
    greet: {
      description: "Greet someone by name",
      input: {
        type: "object",
        properties: { name: { type: "string" } },
        required: ["name"],
        additionalProperties: false,
      },
      // A "read" or "idempotent" call may run again after a crash. A "write" never does.
      effect: "read",
      async run(input, ctx) {
        ctx.log("Called by", ctx.agent.name);
        return { greeting: \`Hello, \${input.name}!\` };
      },
    },
  },
});
`;
}
