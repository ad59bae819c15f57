import Type from "typebox";
import { ownerIn, SubjectQuery } from "../../api/owner.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentRoutes, type Route } from "../../api/route.ts";
import { notFound } from "../../errors.ts";
import { readJson } from "../../store/store.ts";
import type { Services } from "../services.ts";
import { Site, SiteFields, type Sites, type StoredSite, sitePrefix } from "./sites.ts";

export function siteRoutes({ store, control }: Services, sites: Sites): Route[] {
  const agentRoute = agentRoutes(control);
  const query = queryOf(SubjectQuery);
  return [
    agentRoute({
      method: "GET",
      path: "/sites",
      summary: "List the published sites",
      access: ["read"],
      query: queryOf({ ...PageQuery.properties, ...SubjectQuery }),
      reply: PageOf(Site),
      handle: (call) =>
        pageOf(store.durable, { prefix: sitePrefix(ownerIn(call)) }, call.query, ([, site]) =>
          sites.view(JSON.parse(site)),
        ),
    }),
    agentRoute({
      method: "POST",
      path: "/sites",
      summary: "Publish a folder of artifacts as it stands. A name that is published again keeps its URL",
      access: ["configure"],
      query,
      body: Type.Object(SiteFields, { additionalProperties: false }),
      reply: Site,
      status: 201,
      async handle(call) {
        const site = await sites.publish(ownerIn(call), call.body.name, call.body.prefix);
        await store.flush();
        return site;
      },
    }),
    agentRoute({
      method: "GET",
      path: "/sites/:name",
      summary: "Read a site",
      access: ["read"],
      query,
      reply: Site,
      async handle(call) {
        const site = await readJson<StoredSite>(store.durable, sitePrefix(ownerIn(call)) + call.param("name"));
        if (site === undefined) throw notFound("site", call.param("name"));
        return sites.view(site);
      },
    }),
    agentRoute({
      method: "DELETE",
      path: "/sites/:name",
      summary: "Take a site down. Its artifacts stay",
      access: ["configure"],
      query,
      async handle(call) {
        const existed = await sites.unpublish(ownerIn(call), call.param("name"));
        await store.flush();
        if (!existed) throw notFound("site", call.param("name"));
      },
    }),
  ];
}
