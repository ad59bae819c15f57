/** Keeps each MCP toolset's stored tool list current. Admission reads that list, and so never waits for a server. */

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { ToolDescription } from "../../../plugins/toolset.ts";
import { daemonIn } from "../../caller.ts";
import type { Control } from "../../control/control.ts";
import { connections } from "../../control/kinds/connections.ts";
import { type Listing, type Toolset, toolsets } from "../../control/kinds/toolsets.ts";
import { messageOf } from "../../errors.ts";
import { createLocks } from "../../locks.ts";

/** How long a change waits for a server's tools before it is answered without them. */
const PATIENCE_MS = 10_000;
const STARTING_PATIENCE_MS = 2000;
const FIRST_RETRY_MS = 2000;
const MAX_RETRY_MS = 300_000;

interface Needs {
  control: Control;
  log: Logger;
  listingErrors: Map<string, string>;
  /** Asks the server, under the connection that this owner would use. */
  list: (workspaceId: string, toolset: Toolset, owner: string | undefined) => Promise<ToolDescription[]>;
}

export function createListings({ control, log, listingErrors, list }: Needs) {
  const retries = new Map<string, NodeJS.Timeout>();
  const exclusive = createLocks();
  let patienceMs = PATIENCE_MS;
  let closed = false;

  /** With no connection of the workspace's to use, the list is read under that of the first identity that has one. */
  async function ownerFor(workspaceId: string, { connection, connectionScope }: Toolset) {
    const named =
      connection === undefined ? [] : await control.records(workspaceId).allNamed(connections, connection, 2);
    return named.find(({ owner }) => connectionScope !== "identity" || owner !== "workspace")?.owner;
  }

  async function isCurrent(workspaceId: string, { id, version }: Toolset): Promise<boolean> {
    return !closed && (await control.records(workspaceId).find(toolsets, id))?.version === version;
  }

  async function store(workspaceId: string, toolset: Toolset): Promise<void> {
    const listing: Listing = { tools: await list(workspaceId, toolset, await ownerFor(workspaceId, toolset)) };
    if (isDeepStrictEqual(listing, await control.records(workspaceId).attachment(toolset.id, "listing"))) return;
    await control.transact(daemonIn(workspaceId), async (transaction) => {
      if (await isCurrent(workspaceId, toolset)) transaction.attach(toolset.id, "listing", listing);
    });
    control.outdate(workspaceId);
  }

  /**
   * While a server is down its last list stands, and it is asked less and less often. Each version of the record has
   * its own queue, so that a corrected address is not held up by a server that hangs at the old one.
   */
  function refresh(workspaceId: string, toolset: Toolset, retryMs = FIRST_RETRY_MS): Promise<void> {
    const { id, name, version } = toolset;
    return exclusive(`${id}/${version}`, async () => {
      if (!(await isCurrent(workspaceId, toolset))) return;
      const problem = await store(workspaceId, toolset).then(() => undefined, messageOf);
      if (!(await isCurrent(workspaceId, toolset))) return;
      forget(id);
      if (problem === undefined) return;
      listingErrors.set(id, problem);
      log.warn({ workspaceId, toolset: name }, `A toolset's tools could not be listed: ${problem}`);
      const retry = () => void refresh(workspaceId, toolset, Math.min(2 * retryMs, MAX_RETRY_MS));
      retries.set(id, setTimeout(retry, retryMs).unref());
    }).catch((err: unknown) => log.error({ err, toolset: name }, "A toolset's record could not be read"));
  }

  function forget(id: string): void {
    clearTimeout(retries.get(id));
    retries.delete(id);
    listingErrors.delete(id);
  }

  async function refreshPatiently(workspaceId: string, toolset: Toolset): Promise<void> {
    listingErrors.set(toolset.id, "The server has not answered yet; its tools will be listed once it does");
    await Promise.race([refresh(workspaceId, toolset), sleep(patienceMs, undefined, { ref: false })]);
  }

  const servers = async (workspaceId: string) =>
    (await control.records(workspaceId).all(toolsets)).filter(({ kind }) => kind === "mcp");

  return {
    refresh,
    forget,

    async toolsetChanged(workspaceId: string, id: string): Promise<void> {
      const toolset = await control.records(workspaceId).find(toolsets, id);
      if (toolset?.kind !== "openapi") forget(id);
      if (toolset?.kind === "mcp") await refreshPatiently(workspaceId, toolset);
    },

    /** A new or corrected secret may be all that a failing server needed. */
    async connectionSaved(workspaceId: string, name: string): Promise<void> {
      const failing = (await servers(workspaceId)).filter(
        ({ id, connection }) => connection === name && retries.has(id),
      );
      await Promise.all(failing.map((toolset) => refreshPatiently(workspaceId, toolset)));
    },

    /** Tries again, in the background, for any server that has never given its list. */
    async listMissing(workspaceId: string): Promise<void> {
      for (const toolset of await servers(workspaceId)) {
        if (!(await control.records(workspaceId).attachment(toolset.id, "listing"))) void refresh(workspaceId, toolset);
      }
    },

    /** A change that is made at start-up holds up the whole daemon, so it waits less for a slow server. */
    async whileStarting(work: () => Promise<void> | undefined): Promise<void> {
      patienceMs = STARTING_PATIENCE_MS;
      await work();
      patienceMs = PATIENCE_MS;
    },

    close(): void {
      closed = true;
      for (const timer of retries.values()) clearTimeout(timer);
    },
  };
}
