import { builtin } from "../../gateways/action/builtin.ts";
import { readValues, type Store } from "../../store/store.ts";
import { SiteFields, SiteName, type Sites, type StoredSite, sitePrefix } from "./sites.ts";

export function siteTools(sites: Sites, store: Store) {
  return [
    builtin({
      name: "sites.publish",
      description:
        "Publish a folder of artifacts as a static site, at a secret URL. Publish again to show later changes. " +
        "Pages must use relative links, and can load nothing from other hosts",
      input: SiteFields,
      effect: "idempotent",
      run: ({ name, prefix }, { owner, once }) => sites.publish(owner, name, prefix, once),
    }),
    builtin({
      name: "sites.unpublish",
      description: "Take a site down. Its artifacts stay",
      input: { name: SiteName },
      effect: "idempotent",
      async run({ name }, { owner, once }) {
        return { name, unpublished: await sites.unpublish(owner, name, (unpublished) => once({ name, unpublished })) };
      },
    }),
    builtin({
      name: "sites.list",
      description: "List the published sites, with their URLs",
      input: {},
      effect: "read",
      async run(_input, { owner }) {
        const stored = await readValues<StoredSite>(store, { prefix: sitePrefix(owner) });
        return { sites: await Promise.all(stored.map(sites.view)) };
      },
    }),
  ];
}
