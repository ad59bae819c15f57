import type { AnyKind } from "../kind.ts";
import { agents } from "./agents.ts";
import { apiKeys } from "./api-keys.ts";
import { connections } from "./connections.ts";
import { feeds } from "./feeds.ts";
import { identities } from "./identities.ts";
import { models } from "./models.ts";
import { profiles } from "./profiles.ts";
import { roles } from "./roles.ts";
import { toolsets } from "./toolsets.ts";
import { workspaces } from "./workspaces.ts";

/** The kinds that a workspace file may hold. Each comes after all that it can use. */
export const FILE_KINDS = { identities, connections, toolsets, models, roles, profiles, feeds, agents };

export const KINDS = [workspaces, apiKeys, ...Object.values(FILE_KINDS)] as AnyKind[];
