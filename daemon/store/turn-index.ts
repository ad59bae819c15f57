/** A workspace's turns by id, and so by time, whichever agent's they are. */

import { workspacePrefix } from "./keys.ts";

/** By id: the address of each turn's thread. */
export const turnsPrefix = (workspaceId: string) => `${workspacePrefix(workspaceId)}turn/`;
