/** The running side of toolset records: their instances and their links. */

import type { Logger } from "pino";
import type { Toolset as Instance } from "../../../plugins/toolset.ts";
import type { Control } from "../../control/control.ts";
import { connections } from "../../control/kinds/connections.ts";
import { DOCUMENT_ADDRESS, type Listing, type Toolset, toolsets } from "../../control/kinds/toolsets.ts";
import type { Records } from "../../control/records.ts";
import type { Limits } from "../../settings.ts";
import type { Credentials } from "../credentials.ts";
import { createInstances } from "./instances.ts";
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

async function routeOf(
  records: Records,
  toolset: Toolset,
  declared: string[],
): Promise<Pick<LinkPlan, "hosts" | "trustedHosts" | "stallMs">> {
  const { trusted = [], url } = toolset;
  if (toolset.kind === "plugin") return { hosts: toolset.hosts ?? declared, trustedHosts: [...declared, ...trusted] };
  if (toolset.kind === "mcp") return { hosts: hostOf(url), trustedHosts: trusted.flatMap(hostOf), stallMs: 0 };
  const { hosts = [] } = (await records.attachment<Listing>(toolset.id, "listing")) ?? {};
  // Only the field that says where requests go can give them standing: `baseUrl` or, without one, the document.
  const named = trusted.filter((address) => address === (toolset.baseUrl ?? address));
  const trustedHosts = named.flatMap((address) => (address.startsWith(DOCUMENT_ADDRESS) ? hosts : hostOf(address)));
  return { hosts, trustedHosts };
}

export function createToolsetRuntime({ control, credentials, limits, log, listingErrors }: Needs) {
  const timeoutMs = limits.toolSeconds * 1000;
  const instances = createInstances(
    control,
    timeoutMs,
    (workspaceId, toolset) => void listings.refresh(workspaceId, toolset),
  );
  const listings = createListings({
    control,
    log,
    listingErrors,
    async list(workspaceId, toolset, owner) {
      const { instance, link } = await ready(workspaceId, toolset, owner);
      return link.redactor.value(await instance.list(link));
    },
  });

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
    const route = await routeOf(control.records(workspaceId), toolset, plugin?.hosts ?? []);
    const maxBodyBytes = toolset.kind === "mcp" ? Infinity : limits.toolOutputBytes;
    const link = await openLink(
      { workspaceId, toolset: toolset.name, connection, maxBodyBytes, ...route },
      credentials,
      log,
    );
    return {
      instance: plugin ?? (await instances.of(workspaceId, toolset)),
      version: plugin?.version ?? String(toolset.version),
      link,
    };
  }

  control.onChange(async ({ workspaceId, kind, before, after }) => {
    if (kind.plural === connections.plural) {
      if (before) instances.release(before.id, before.version);
      return after && listings.connectionSaved(workspaceId, after.name);
    }
    const id = (before ?? after)?.id;
    if (kind.plural !== toolsets.plural || id === undefined) return;
    if (before) instances.retire(id, after ? timeoutMs : 0);
    return listings.toolsetChanged(workspaceId, id);
  });

  return {
    ready,
    listMissing: listings.listMissing,
    whileStarting: listings.whileStarting,

    /** Stops the servers of a workspace that is being erased. */
    async dropAll(workspaceId: string): Promise<void> {
      for (const { id } of await control.records(workspaceId).all(toolsets)) {
        instances.retire(id, 0);
        listings.forget(id);
      }
    },

    async close(): Promise<void> {
      listings.close();
      await instances.close();
    },
  };
}
export type ToolsetRuntime = ReturnType<typeof createToolsetRuntime>;
