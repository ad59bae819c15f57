import Type from "typebox";
import { WritError } from "../../errors.ts";
import { type BuiltinCall, builtin } from "../../gateways/action/builtin.ts";
import { readJson, type Store } from "../../store/store.ts";
import type { Namespace } from "../artifacts/quota.ts";
import { type Memory, type MemoryEntry, MemoryKey, memoryPrefix } from "./memory.ts";

const scope = Type.Optional(
  Type.Enum(["agent", "workspace"], { default: "agent", description: "workspace is shared with other agents" }),
);
const ifVersion = Type.Optional(
  Type.Integer({ minimum: 0, description: "Only if the key has this version; 0 if it is absent" }),
);

function readable(scope: string | undefined, { owner }: BuiltinCall): Namespace {
  return scope === "workspace" ? { workspaceId: owner.workspaceId } : owner;
}

/** What one subject's thread wrote to the shared namespace, another's could read. */
function writable(scope: string | undefined, call: BuiltinCall): Namespace {
  if (scope === "workspace" && call.owner.subject !== undefined) {
    throw new WritError("forbidden", "Workspace memory is read-only on a thread that has a subject");
  }
  return readable(scope, call);
}

export function memoryTools(memory: Memory, store: Store) {
  return [
    builtin({
      name: "memory.get",
      description: "Read the value that was saved under a key",
      input: { key: MemoryKey, scope },
      effect: "read",
      async run({ key, scope }, call) {
        const entry = await readJson<MemoryEntry>(store, memoryPrefix(readable(scope, call)) + key);
        return { key, value: entry?.value ?? null, version: entry?.version ?? 0 };
      },
    }),
    builtin({
      name: "memory.set",
      description: "Save any JSON value under a key, for later turns and threads",
      input: { key: MemoryKey, value: Type.Unknown(), scope, ifVersion },
      effect: "idempotent",
      async run({ key, value, scope, ifVersion }, call) {
        const outputOf = ({ version }: MemoryEntry) => ({ key, version });
        const alongside = (entry: MemoryEntry) => call.once(outputOf(entry));
        return outputOf(await memory.set(writable(scope, call), key, value, { ifVersion, alongside }));
      },
    }),
    builtin({
      name: "memory.delete",
      description: "Forget a key",
      input: { key: MemoryKey, scope, ifVersion },
      effect: "idempotent",
      async run({ key, scope, ifVersion }, call) {
        const alongside = (deleted: boolean) => call.once({ key, deleted });
        return { key, deleted: await memory.delete(writable(scope, call), key, { ifVersion, alongside }) };
      },
    }),
    builtin({
      name: "memory.list",
      description: "List the saved keys, in order",
      input: {
        prefix: Type.Optional(Type.String({ maxLength: 512 })),
        after: Type.Optional(Type.String({ description: "The last key of the previous page" })),
        limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, default: 100 })),
        scope,
      },
      effect: "read",
      async run({ prefix = "", after, limit = 100, scope }, call) {
        const from = after?.startsWith(prefix) ? after.slice(prefix.length) : undefined;
        const range = {
          prefix: memoryPrefix(readable(scope, call)) + prefix,
          after: from,
          limit: limit + 1,
          keysOnly: true,
        };
        const keys = (await store.range(range)).map(([rest]) => prefix + rest);
        return { keys: keys.slice(0, limit), more: keys.length > limit };
      },
    }),
  ];
}
