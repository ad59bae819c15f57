/** The running side of toolset records: their instances, their links, and the tool lists of remote ones. */

import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { OpenApiTool } from "../../../plugins/openapi/operation.ts";
import type { Toolset as Instance } from "../../../plugins/toolset.ts";
import { daemonIn } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { connections } from "../../control/kinds/connections.ts";
import { DOCUMENT_ADDRESS, type Listing, type Toolset, toolsets } from "../../control/kinds/toolsets.ts";
import { messageOf } from "../../errors.ts";
import { createLocks } from "../../locks.ts";
import type { Limits } from "../../settings.ts";
import type { Credentials } from "../credentials.ts";
import { hostOf, type LinkPlan, openLink } from "./links.ts";

/** How long a change to a toolset waits for its tools before it is answered without them. */
const LIST_PATIENCE_MS = 10_000;
const FIRST_RELIST_MS = 2000;
const MAX_RELIST_MS = 300_000;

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
  const relisting = new Map<string, NodeJS.Timeout>();
  const exclusive = createLocks();
  const timeoutMs = limits.toolSeconds * 1000;
  let closed = false;

  async function start(workspaceId: string, toolset: Toolset): Promise<Instance> {
    if (toolset.kind === "openapi") {
      const listing = await control.records(workspaceId).attachment<Listing<OpenApiTool>>(toolset.id, "listing");
      const { createOpenApiToolset } = await import("../../../plugins/openapi/toolset.ts");
      return createOpenApiToolset({ baseUrl: listing?.baseUrl ?? "", tools: listing?.tools ?? [] }, { timeoutMs });
    }
    const { createMcpToolset } = await import("../../../plugins/mcp/toolset.ts");
    const { url = "", command, args, user, trustAnnotations = false } = toolset;
    const onListChanged = () => void relist(workspaceId, toolset.id);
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
    const trustedHosts = trusted.filter((address) => !address.startsWith(DOCUMENT_ADDRESS)).flatMap(hostOf);
    if (toolset.kind === "mcp") return { hosts: hostOf(url), trustedHosts, stallMs: 0 };
    const listing = await control.records(workspaceId).attachment<Listing>(toolset.id, "listing");
    const hosts = listing?.hosts ?? [];
    const ownServer = toolset.baseUrl === undefined && trusted.some((address) => address.startsWith(DOCUMENT_ADDRESS));
    return { hosts, trustedHosts: ownServer ? hosts : trustedHosts };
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

  /** With no connection of the workspace's, the list is read under that of the first identity that has one. */
  async function list(workspaceId: string, toolset: Toolset): Promise<void> {
    const [any] = await control
      .records(workspaceId)
      .allNamed(connections, toolset.connection ?? "", 2)
      .then((all) => all.filter(({ owner }) => toolset.connectionScope !== "identity" || owner !== "workspace"));
    const { instance, link } = await ready(workspaceId, toolset, any?.owner);
    const listing: Listing = { tools: link.redactor.value(await instance.list(link)) };
    if (isDeepStrictEqual(listing, await control.records(workspaceId).attachment(toolset.id, "listing"))) return;
    await control.transact(daemonIn(workspaceId), async (transaction) => {
      const current = await transaction.records.find(toolsets, toolset.id);
      if (current?.version === toolset.version) transaction.attach(toolset.id, "listing", listing);
    });
    control.outdate(workspaceId);
  }

  /** Stores an MCP server's current tools. While it is down the last list stands, and it is asked less and less often. */
  function relist(workspaceId: string, id: string, delayMs = FIRST_RELIST_MS): Promise<void> {
    return exclusive(id, async () => {
      clearTimeout(relisting.get(id));
      relisting.delete(id);
      try {
        const toolset = closed ? undefined : await control.records(workspaceId).find(toolsets, id);
        if (toolset?.kind === "mcp") await list(workspaceId, toolset);
        listingErrors.delete(id);
      } catch (error) {
        if (closed) return;
        listingErrors.set(id, messageOf(error));
        log.warn({ workspaceId, toolsetId: id }, `A toolset's tools could not be listed: ${messageOf(error)}`);
        const next = Math.min(2 * delayMs, MAX_RELIST_MS);
        relisting.set(id, setTimeout(() => void relist(workspaceId, id, next), delayMs).unref());
      }
    });
  }

  control.onChange(async ({ workspaceId, kind, before, after }) => {
    if (kind.plural !== toolsets.plural) return;
    if (before) retire(before.id, after ? timeoutMs : 0);
    if (after === undefined) return;
    const patience = AbortSignal.timeout(LIST_PATIENCE_MS);
    await Promise.race([
      relist(workspaceId, after.id),
      new Promise((resolve) => patience.addEventListener("abort", resolve)),
    ]);
  });

  return {
    ready,

    /** Tries again, in the background, for any server that has never given its list. */
    async listMissing(workspaceId: string): Promise<void> {
      const records = control.records(workspaceId);
      for (const { id, kind } of await records.all(toolsets)) {
        if (kind === "mcp" && !(await records.attachment(id, "listing"))) void relist(workspaceId, id);
      }
    },

    /** Stops the servers of a workspace that is being erased. */
    async dropAll(workspaceId: string): Promise<void> {
      for (const { id } of await control.records(workspaceId).all(toolsets)) retire(id, 0);
    },

    async close(): Promise<void> {
      closed = true;
      for (const timer of relisting.values()) clearTimeout(timer);
      const all = [...retiring, ...[...instances.values()].map(({ instance }) => instance)];
      retiring.clear();
      await Promise.allSettled(all.map(async (instance) => (await instance).close()));
    },
  };
}
export type ToolsetRuntime = ReturnType<typeof createToolsetRuntime>;
