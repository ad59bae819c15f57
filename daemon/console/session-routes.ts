import type { FastifyRequest } from "fastify";
import Type, { type Static } from "typebox";
import { type Route, route } from "../api/route.ts";
import { SCOPES } from "../caller.ts";
import type { Control } from "../control/control.ts";
import { WritError } from "../errors.ts";
import { createSessions, isSessionToken } from "./sessions.ts";

const Scopes = Type.Array(Type.Enum(SCOPES), { description: "`read` is always among them" });

const LinkBody = Type.Object(
  {
    name: Type.Optional(
      Type.String({
        pattern: "^[\\p{L}\\p{M}\\p{N}_][\\p{L}\\p{M}\\p{N}_ .@+'-]{0,63}$",
        "x-rule": "must be a person's name or address, of at most 64 characters",
        description: "Who will use it, for the change log and for approvals",
      }),
    ),
    scopes: Type.Optional(Scopes),
  },
  { additionalProperties: false },
);

const Link = Type.Object({
  path: Type.String({ description: "To follow the daemon's address" }),
  listeningOn: Type.String({ description: "That address, as the daemon knows it" }),
  expiresAt: Type.String(),
});
export type Link = Static<typeof Link>;

const Session = Type.Object({
  name: Type.String(),
  workspace: Type.String(),
  scopes: Scopes,
  expiresAt: Type.String(),
});
export type Session = Static<typeof Session>;

const tokenOf = ({ headers }: FastifyRequest) => headers.authorization?.split(" ").at(-1) ?? "";

function sessionTokenOf(request: FastifyRequest): string {
  if (isSessionToken(tokenOf(request))) return tokenOf(request);
  throw new WritError("not_found", "This request was not made in a console session.");
}

export function sessionRoutes(control: Control, listeningOn: () => string): Route[] {
  const sessions = createSessions(control);
  const own = { path: "/v1/console/session", access: [...SCOPES] };
  return [
    route({
      method: "POST",
      path: "/v1/console/links",
      summary: "Make a one-time link that signs in to the console, with at most the caller's rights",
      access: ["read"],
      body: LinkBody,
      reply: Link,
      status: 201,
      async handle({ caller, body, request }) {
        if (isSessionToken(tokenOf(request))) {
          throw new WritError("forbidden", "A session cannot make links, or it would never end. Use `writ console`.");
        }
        const { token, expiresAt } = await sessions.makeLink(caller, body);
        return { path: `/console/#/sign-in/${token}`, listeningOn: listeningOn(), expiresAt };
      },
    }),
    route({
      method: "POST",
      path: "/v1/console/sessions",
      summary: "Exchange a link's token, sent as the bearer token, for a session's",
      access: "public",
      // Left unread, so that a stranger cannot make the daemon hold one.
      bodyHandling: "stream",
      reply: Type.Object({ token: Type.String() }),
      status: 201,
      handle: ({ request }) => sessions.signIn(tokenOf(request)),
    }),
    route({
      method: "DELETE",
      path: "/v1/console/sessions",
      summary: "End all of the workspace's console sessions, and void its unused links",
      access: "unscoped",
      handle: ({ caller }) => sessions.signOutAll(caller.workspaceId),
    }),
    route({
      ...own,
      method: "GET",
      summary: "Describe the console session that is asking",
      reply: Session,
      handle: async ({ request }) => sessions.describe(sessionTokenOf(request)),
    }),
    route({
      ...own,
      method: "DELETE",
      summary: "Sign out of the console",
      outlivesKey: true,
      handle: async ({ request }) => sessions.signOut(sessionTokenOf(request)),
    }),
  ];
}
