import type { Static } from "typebox";
import { WritError } from "../../errors.ts";
import { dueKey } from "../../store/keys.ts";
import { bodySchema, type Kind } from "../kind.ts";
import { save } from "../save.ts";
import { DEFAULT_IDENTITY, identities } from "./identities.ts";
import { addScriptModel } from "./models.ts";
import { roles } from "./roles.ts";

/** Workspaces are themselves records, of a workspace that no key can reach. */
export const ROOT = "root";
export const DEFAULT_WORKSPACE = "default";

const Body = bodySchema({});

const refuseDefault = () => new WritError("conflict", "The default workspace cannot be renamed or deleted.");

export const workspaces: Kind<Static<typeof Body>> = {
  plural: "workspaces",
  singular: "workspace",
  idPrefix: "ws",
  body: Body,
  outsideConfigs: true,

  async build({ name }, { id, previous }, transaction) {
    if (previous?.name === DEFAULT_WORKSPACE && name !== DEFAULT_WORKSPACE) throw refuseDefault();
    if (previous) return {};
    const inside = transaction.within(id);
    await save(inside, identities, { body: { name: DEFAULT_IDENTITY } });
    await save(inside, roles, { body: { name: "Administrator", allow: ["tool:*"] } });
    await save(inside, roles, { body: { name: "WebOnly", allow: ["tool:builtin:web.*"] } });
    await addScriptModel(inside);
    return {};
  },

  deleting({ id, name }, transaction) {
    if (name === DEFAULT_WORKSPACE) throw refuseDefault();
    transaction.write([[dueKey(0, "eraseWorkspace", id), JSON.stringify({ workspaceId: id })]]);
  },
};
