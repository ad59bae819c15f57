import { posix } from "node:path";
import { MIMEType } from "node:util";
import type { FastifyRequest } from "fastify";
import Type from "typebox";
import { expectedVersion } from "../../api/headers.ts";
import { ownerIn, SubjectQuery } from "../../api/owner.ts";
import { PageOf, PageQuery, pageOf, queryOf } from "../../api/paging.ts";
import { agentRoutes, type Route } from "../../api/route.ts";
import { invalid, notFound } from "../../errors.ts";
import type { Services } from "../services.ts";
import { confinement } from "../turns/turns.ts";
import { Artifact, latestPrefix, versionPrefix } from "./artifacts.ts";
import { typeOfImage, UNKNOWN_TYPE } from "./media-types.ts";
import { checkPath } from "./paths.ts";

const Bytes = Type.String({ contentMediaType: UNKNOWN_TYPE, description: "The file itself" });

/** What an agent wrote is only ever saved from this origin, and never shown, run or embedded. */
function downloadHeaders(name: string, mediaType: string, bytes: number) {
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  return {
    "content-type": mediaType,
    "content-length": bytes,
    "content-disposition": `attachment; filename="${name.replace(/[^\w.-]/g, "_")}"; filename*=UTF-8''${encoded}`,
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  };
}

/** Clients send these when they were told no type; curl sends the second. */
const UNSTATED_TYPES = [UNKNOWN_TYPE, "application/x-www-form-urlencoded"];

function statedType({ headers }: FastifyRequest): string | undefined {
  if ((headers["content-encoding"] ?? "identity") !== "identity") {
    throw invalid("Content-Encoding", "is not taken. Send the file as it is");
  }
  const type = new MIMEType(headers["content-type"] ?? UNKNOWN_TYPE);
  if (type.essence === "multipart/form-data") {
    throw invalid("Content-Type", "must not be a form. Send the file itself as the body, as curl -T does");
  }
  return UNSTATED_TYPES.includes(type.essence) ? undefined : String(type);
}

function listRoutes({ store, control }: Services): Route[] {
  const agentRoute = agentRoutes(control);
  const listing = { method: "GET", access: ["read"], reply: PageOf(Artifact) } satisfies Partial<Route>;
  return [
    agentRoute({
      ...listing,
      path: "/artifacts",
      summary: "List the latest version of each artifact, in the order of their paths",
      query: queryOf({ ...PageQuery.properties, ...SubjectQuery, prefix: Type.Optional(Type.String()) }),
      handle(call) {
        const prefix = latestPrefix(ownerIn(call)) + (call.query.prefix ?? "");
        return pageOf(store.durable, { prefix }, call.query, ([, artifact]) => JSON.parse(artifact));
      },
    }),
    agentRoute({
      ...listing,
      path: "/artifact-versions/*",
      summary: "List an artifact's versions, newest first",
      query: queryOf({ ...PageQuery.properties, ...SubjectQuery }),
      handle(call) {
        checkPath("path", call.param("rest"));
        const range = { prefix: versionPrefix(ownerIn(call), call.param("rest")), reverse: true };
        return pageOf(store.durable, range, call.query, ([, artifact]) => JSON.parse(artifact));
      },
    }),
  ];
}

function downloadRoutes({ store, control, artifacts, attachments, history }: Services): Route[] {
  const agentRoute = agentRoutes(control);
  return [
    agentRoute({
      method: "GET",
      path: "/artifacts/*",
      summary: "Download an artifact",
      access: ["read"],
      query: queryOf({ ...SubjectQuery, version: Type.Optional(Type.Integer({ minimum: 1 })) }),
      reply: Bytes,
      async handle(call) {
        const [artifact, file] = await artifacts.open(
          store.durable,
          ownerIn(call),
          call.param("rest"),
          call.query.version,
        );
        const headers = downloadHeaders(posix.basename(artifact.path), artifact.mediaType, artifact.bytes);
        return call.reply.headers({ ...headers, etag: `"${artifact.version}"` }).send(file.createReadStream());
      },
    }),
    agentRoute({
      method: "GET",
      path: "/threads/:id/images/:sha256",
      summary: "Download an image from a thread's input or from a tool's result",
      access: ["read", "turns"],
      agentKeys: true,
      reply: Bytes,
      async handle({ caller, address, param, reply }) {
        const thread = { ...address, threadId: param("id") };
        await history.thread(thread, confinement(caller));
        const bytes = await attachments.read(thread, param("sha256"));
        if (bytes === undefined) throw notFound("image", param("sha256"));
        reply.headers(downloadHeaders(param("sha256"), typeOfImage(bytes) ?? UNKNOWN_TYPE, bytes.length));
        return bytes;
      },
    }),
  ];
}

function changeRoutes({ store, control, artifacts }: Services): Route[] {
  const agentRoute = agentRoutes(control);
  const one = { path: "/artifacts/*", access: ["configure"], query: queryOf(SubjectQuery) } satisfies Partial<Route>;
  return [
    agentRoute({
      ...one,
      method: "PUT",
      summary:
        "Save the body as an artifact's next version. `If-Match` gives the version that it must have, or 0 for none",
      bodyHandling: "stream",
      reply: Artifact,
      status: 201,
      async handle(call) {
        const { request } = call;
        const options = { mediaType: statedType(request), ifVersion: expectedVersion(request) };
        await artifacts.checkFits(ownerIn(call), Number(request.headers["content-length"] ?? 0));
        try {
          // The connection outlives a refusal midway, so that the client can be told the reason.
          const chunks = request.raw.iterator({ destroyOnReturn: false });
          const artifact = await artifacts.write(ownerIn(call), call.param("rest"), chunks, options);
          await store.flush();
          return artifact;
        } catch (error) {
          throw request.raw.errored ? invalid("", "The upload broke off") : error;
        } finally {
          request.raw.resume();
        }
      },
    }),
    agentRoute({
      ...one,
      method: "DELETE",
      summary: "Delete an artifact, with all its versions",
      async handle(call) {
        const path = call.param("rest");
        const deleted = await artifacts.delete(ownerIn(call), path, { ifVersion: expectedVersion(call.request) });
        await store.flush();
        if (!deleted) throw notFound("artifact", path);
      },
    }),
  ];
}

export const artifactRoutes = (services: Services): Route[] =>
  [listRoutes, downloadRoutes, changeRoutes].flatMap((routes) => routes(services));
