/** The running side of toolset records: their instances and their links. */

import type { Logger } from "pino";
import type { OpenApiTool } from "../../../plugins/openapi/operation.ts";
import type { Toolset as Instance } from "../../../plugins/toolset.ts";
import type { Control } from "../../control/control.ts";
import { connections } from "../../control/kinds/connections.ts";
import { DOCUMENT_ADDRESS, type Listing, type Toolset, toolsets } from "../../control/kinds/toolsets.ts";
import type { Limits } from "../../settings.ts";
import type { Credentials } from "../credentials.ts";
import { hostOf, type LinkPlan, openLink } from "./links.ts";
import { createListings } from "./listings.ts";

interface Needs {
  control: Control;
  credentials: Credentials;
  limits: Limits;
  log: Logger;
  listingErrors: Map<string, string>;
}

/** What one call needs. */
export interface Ready {
  instance: Instance;
  version: string;
  link: Awaited<ReturnType<typeof openLink>>;
}

export function createToolsetRuntime({ control, credentials, limits, log, listingErrors }: Needs) {
  const instances = new Map<string, { version: number; instance: Promise<Instance> }>();
  const retiring = new Set<Promise<Instance>>();
  const timeoutMs = limits.toolSeconds * 1000;
  const listings = createListings({
    control,
    log,
    listingErrors,
    async list(workspaceId, toolset, owner) {
      const { instance, link } = await ready(workspaceId, toolset, owner);
      return link.redactor.value(await instance.list(link));
    },
  });

  async function start(workspaceId: string, toolset: Toolset): Promise<Instance> {
    if (toolset.kind === "openapi") {
      const listing = await control.records(workspaceId).attachment<Listing<OpenApiTool>>(toolset.id, "listing");
      const { createOpenApiToolset } = await import("../../../plugins/openapi/toolset.ts");
      return createOpenApiToolset({ baseUrl: listing?.baseUrl ?? "", tools: listing?.tools ?? [] }, { timeoutMs });
    }
    const { createMcpToolset } = await import("../../../plugins/mcp/toolset.ts");
    const { url = "", command, args, user, trustAnnotations = false } = toolset;
    const onListChanged = () => void listings.refresh(workspaceId, toolset);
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

  /** A session must not outlast the secret that opened it. An instance that failed to start has none. */
  const release = (starting: Promise<Instance>, key: string, revision: number) =>
    starting.then(
      (instance) => instance.release?.({ key, revision }),
      () => {},
    );

  function instanceOf(workspaceId: string, toolset: Toolset): Promise<Instance> {
    const known = instances.get(toolset.id);
    if (known && known.version >= toolset.version) return known.instance;
    retire(toolset.id, timeoutMs);
    const instance = start(workspaceId, toolset);
    instances.set(toolset.id, { version: toolset.version, instance });
    return instance;
  }

  async function routeOf(
    workspaceId: string,
    toolset: Toolset,
    declared: string[],
  ): Promise<Pick<LinkPlan, "hosts" | "trustedHosts" | "stallMs">> {
    const { trusted = [], url } = toolset;
    if (toolset.kind === "plugin") return { hosts: toolset.hosts ?? declared, trustedHosts: [...declared, ...trusted] };
    if (toolset.kind === "mcp") return { hosts: hostOf(url), trustedHosts: trusted.flatMap(hostOf), stallMs: 0 };
    const { hosts = [] } = (await control.records(workspaceId).attachment<Listing>(toolset.id, "listing")) ?? {};
    // Only the field that says where requests go can give them standing: `baseUrl` or, without one, the document.
    const named = trusted.filter((address) => address === (toolset.baseUrl ?? address));
    const trustedHosts = named.flatMap((address) => (address.startsWith(DOCUMENT_ADDRESS) ? hosts : hostOf(address)));
    return { hosts, trustedHosts };
  }

  /** Throws, with a message for the model and the operator, when the toolset cannot be called. */
  async function ready(workspaceId: string, toolset: Toolset, identityId: string | undefined): Promise<Ready> {
    const { plugins } = control.records(workspaceId).facilities;
    const plugin = toolset.plugin === undefined ? undefined : plugins.get(toolset.plugin)?.plugin;
    if (toolset.kind === "plugin" && plugin === undefined)
      throw new Error(`The plugin ${toolset.plugin} is not loaded.`);
    const name = toolset.connection ?? plugin?.connection;
    const identityOnly = toolset.connectionScope === "identity";
    const connection =
      name === undefined ? undefined : await credentials.find({ workspaceId, name, identityId, identityOnly });
    if (toolset.command !== undefined && connection && !connection.hidden.byOperator) {
      throw new Error(`The connection ${name} would configure a process, so it must be saved over the admin socket.`);
    }
    const route = await routeOf(workspaceId, toolset, plugin?.hosts ?? []);
    const maxBodyBytes = toolset.kind === "mcp" ? Infinity : limits.toolOutputBytes;
    const link = await openLink(
      { workspaceId, toolset: toolset.name, connection, maxBodyBytes, ...route },
      credentials,
      log,
    );
    return {
      instance: plugin ?? (await instanceOf(workspaceId, toolset)),
      version: plugin?.version ?? String(toolset.version),
      link,
    };
  }

  control.onChange(async ({ workspaceId, kind, before, after }) => {
    if (kind.plural === connections.plural) {
      if (before) for (const instance of running()) void release(instance, before.id, before.version);
      return after && listings.connectionSaved(workspaceId, after.name);
    }
    const id = (before ?? after)?.id;
    if (kind.plural !== toolsets.plural || id === undefined) return;
    if (before) retire(id, after ? timeoutMs : 0);
    return listings.toolsetChanged(workspaceId, id);
  });

  return {
    ready,
    listMissing: listings.listMissing,
    whileStarting: listings.whileStarting,

    /** Stops the servers of a workspace that is being erased. */
    async dropAll(workspaceId: string): Promise<void> {
      for (const { id } of await control.records(workspaceId).all(toolsets)) {
        retire(id, 0);
        listings.forget(id);
      }
    },

    async close(): Promise<void> {
      listings.close();
      const all = running();
      retiring.clear();
      await Promise.allSettled(all.map(async (instance) => (await instance).close()));
    },
  };
}
export type ToolsetRuntime = ReturnType<typeof createToolsetRuntime>;
