import Type from "typebox";
import { WritError } from "../../errors.ts";
import { type BuiltinCall, builtin } from "../../gateways/action/builtin.ts";
import { readJson, type Store } from "../../store/store.ts";
import { IfVersion, KeyListing, rangeOf } from "../artifacts/tool-inputs.ts";
import type { Namespace } from "../quota.ts";
import { type Memory, type MemoryEntry, MemoryKey, memoryPrefix, SearchFields } from "./memory.ts";

const scope = Type.Optional(
  Type.Enum(["agent", "workspace"], { default: "agent", description: "workspace is shared with other agents" }),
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
      input: { key: MemoryKey, value: Type.Unknown(), scope, ifVersion: IfVersion },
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
      input: { key: MemoryKey, scope, ifVersion: IfVersion },
      effect: "idempotent",
      async run({ key, scope, ifVersion }, call) {
        const alongside = (deleted: boolean) => call.once({ key, deleted });
        return { key, deleted: await memory.delete(writable(scope, call), key, { ifVersion, alongside }) };
      },
    }),
    builtin({
      name: "memory.list",
      description: "List the saved keys, in order",
      input: { ...KeyListing, scope },
      effect: "read",
      async run({ prefix = "", after, limit = 100, scope }, call) {
        const range = rangeOf(memoryPrefix(readable(scope, call)), { prefix, after }, limit + 1);
        const keys = (await store.range({ ...range, keysOnly: true })).map(([rest]) => prefix + rest);
        return { keys: keys.slice(0, limit), more: keys.length > limit };
      },
    }),
    builtin({
      name: "memory.search",
      description: "Find saved values by their words, the best match first",
      input: { ...SearchFields, scope },
      effect: "read",
      run: async ({ query, limit, scope }, call) => ({
        results: await memory.search(readable(scope, call), query, limit),
      }),
    }),
  ];
}
