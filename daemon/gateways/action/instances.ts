/** One running instance for each MCP or OpenAPI toolset, started on first use and replaced when its record changes. */

import type { OpenApiTool } from "../../../plugins/openapi/operation.ts";
import type { Toolset as Instance } from "../../../plugins/toolset.ts";
import type { Control } from "../../control/control.ts";
import { type Listing, type Toolset } from "../../control/kinds/toolsets.ts";

export function createInstances(
  control: Control,
  timeoutMs: number,
  listChanged: (workspaceId: string, toolset: Toolset) => void,
) {
  const instances = new Map<string, { version: number; instance: Promise<Instance> }>();
  const retiring = new Set<Promise<Instance>>();

  async function start(workspaceId: string, toolset: Toolset): Promise<Instance> {
    if (toolset.kind === "openapi") {
      const listing = await control.records(workspaceId).attachment<Listing<OpenApiTool>>(toolset.id, "listing");
      const { createOpenApiToolset } = await import("../../../plugins/openapi/toolset.ts");
      return createOpenApiToolset({ baseUrl: listing?.baseUrl ?? "", tools: listing?.tools ?? [] }, { timeoutMs });
    }
    const { createMcpToolset } = await import("../../../plugins/mcp/toolset.ts");
    const { url = "", command, args, user, trustAnnotations = false } = toolset;
    const onListChanged = () => listChanged(workspaceId, toolset);
    return createMcpToolset(command === undefined ? { url } : { command, args, user }, {
      trustAnnotations,
      timeoutMs,
      onListChanged,
    });
  }

  /** Calls in flight finish on the instance that they began on, so it is closed only once they must have. */
  function retire(id: string, graceMs: number): void {
    const instance = instances.get(id)?.instance;
    instances.delete(id);
    if (instance === undefined) return;
    retiring.add(instance);
    setTimeout(() => retiring.delete(instance) && void instance.then((old) => old.close()), graceMs).unref();
  }

  const running = () => [...retiring, ...[...instances.values()].map(({ instance }) => instance)];

  function instanceOf(workspaceId: string, toolset: Toolset): Promise<Instance> {
    const known = instances.get(toolset.id);
    if (known && known.version >= toolset.version) return known.instance;
    retire(toolset.id, timeoutMs);
    const instance = start(workspaceId, toolset);
    instances.set(toolset.id, { version: toolset.version, instance });
    return instance;
  }

  return {
    of: instanceOf,
    retire,

    /** A session must not outlast the secret that opened it. An instance that failed to start has none. */
    release(key: string, revision: number): void {
      for (const starting of running())
        void starting.then(
          (instance) => instance.release?.({ key, revision }),
          () => {},
        );
    },

    async close(): Promise<void> {
      const all = running();
      retiring.clear();
      await Promise.allSettled(all.map(async (instance) => (await instance).close()));
    },
  };
}
