/**
 * A site is a folder of artifacts as it stood when it was published. Later writes do not show until it is published
 * again, so whatever guards `sites.publish` guards all that visitors see. Deleting an artifact takes it down at once.
 */

import { randomBytes } from "node:crypto";
import Type, { type Static } from "typebox";
import { invalid, WritError } from "../../errors.ts";
import type { Owner } from "../../store/keys.ts";
import { ownedPrefix } from "../../store/keys.ts";
import { pages, readJson, type Store, type Write } from "../../store/store.ts";
import { latestPrefix, revisionOf } from "../artifacts/artifacts.ts";
import { checkPath, OUTPUT_FOLDER } from "../artifacts/paths.ts";
import { type Quota } from "../quota.ts";

const MAX_SITES = 100;

export const SiteName = Type.String({
  pattern: "^[A-Za-z0-9][\\w.-]{0,63}$",
  "x-rule": "must be at most 64 letters, digits, dots, dashes and underscores",
});
export const SiteFields = {
  name: SiteName,
  prefix: Type.String({ maxLength: 1024, description: "The folder of artifacts, such as site/, with its index.html" }),
};

export const Site = Type.Object({
  ...SiteFields,
  url: Type.String({ description: "Anyone who has it can read the site" }),
  publishedAt: Type.String(),
});
export type Site = Static<typeof Site>;

export interface StoredSite extends Omit<Site, "url"> {
  owner: Owner;
  token: string;
  /** The owner's artifacts are shown as they were at this revision. */
  revision: number;
}

/** By token: the key of the site's record. */
export const TOKENS = "site/";
export const SITES = "site";
/** By name. */
export const sitePrefix = (owner: Owner) => ownedPrefix(SITES, owner);

function folderOf(prefix: string): string {
  const path = prefix.replace(/\/$/, "");
  if (path === "") throw invalid("prefix", "must name a folder, such as site/");
  checkPath("prefix", path);
  if (`${path}/`.startsWith(OUTPUT_FOLDER)) throw invalid("prefix", "holds tools' outputs, which are never published");
  return `${path}/`;
}

/** Gives the address at which sites are served, and starts to serve them if need be. */
type Serve = () => Promise<string>;

export function createSites({ store, quota }: { store: Store; quota: Quota }, serve: Serve) {
  const view = (base: string, { name, prefix, token, publishedAt }: StoredSite): Site => ({
    name,
    prefix,
    url: `${base}/${token}/`,
    publishedAt,
  });

  async function checkRoom(owner: Owner): Promise<void> {
    if ((await store.range({ prefix: sitePrefix(owner), keysOnly: true })).length < MAX_SITES) return;
    throw new WritError("limit_reached", `There are already ${MAX_SITES} sites. Unpublish one.`);
  }

  return {
    view: async (site: StoredSite) => view(await serve(), site),

    /** Publishing a name again keeps its address. The change is staged. */
    async publish(owner: Owner, name: string, folder: string, alongside?: (site: Site) => Write[]): Promise<Site> {
      const prefix = folderOf(folder);
      const key = sitePrefix(owner) + name;
      return quota.change(owner, async () => {
        const [first] = await store.range({ prefix: latestPrefix(owner) + prefix, keysOnly: true, limit: 1 });
        if (first === undefined) throw invalid("prefix", `holds no artifacts. Write ${prefix}index.html first`);
        const before = await readJson<StoredSite>(store, key);
        if (before === undefined) await checkRoom(owner);
        const token = before?.token ?? randomBytes(24).toString("base64url");
        const revision = await revisionOf(store, owner);
        const site: StoredSite = { name, prefix, owner, token, revision, publishedAt: new Date().toISOString() };
        const result = view(await serve(), site);
        const writes: Write[] = [[key, JSON.stringify(site)], [TOKENS + token, key], ...(alongside?.(result) ?? [])];
        return { writes, bytes: 0, result };
      });
    },

    /** Says whether there was such a site. Its address is never used again. */
    unpublish: (owner: Owner, name: string, alongside?: (existed: boolean) => Write[]): Promise<boolean> =>
      quota.change(owner, async () => {
        const key = sitePrefix(owner) + name;
        const site = await readJson<StoredSite>(store, key);
        const writes: Write[] = site
          ? [
              [key, null],
              [TOKENS + site.token, null],
            ]
          : [];
        return {
          writes: [...writes, ...(alongside?.(site !== undefined) ?? [])],
          bytes: 0,
          result: site !== undefined,
        };
      }),

    async erase(prefix: string): Promise<void> {
      for await (const page of pages(store, { prefix })) {
        store.stage(page.map(([, site]) => [TOKENS + (JSON.parse(site) as StoredSite).token, null]));
      }
    },
  };
}
export type Sites = ReturnType<typeof createSites>;
