/** Builds the Fastify application from route declarations. Listening is a separate matter. */

import type { Socket } from "node:net";
import swagger from "@fastify/swagger";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Logger } from "pino";
import Type from "typebox";
import { ChannelClosed } from "../../actors/channel.ts";
import type { Caller } from "../caller.ts";
import type { Control } from "../control/control.ts";
import { ERRORS, WritError } from "../errors.ts";
import type { Limits } from "../settings.ts";
import { validate } from "../validation.ts";
import { VERSION } from "../version.ts";
import { authenticate, authorize } from "./auth.ts";
import { maxValuesOf, parseBody } from "./body.ts";
import { turnOnConnection } from "./delivery.ts";
import { queryOf } from "./paging.ts";
import { whenRevoked } from "./revocation.ts";
import type { Route } from "./route.ts";

export interface AppNeeds {
  control: Control;
  limits: Limits;
  log: Logger;
  isAdminSocket(socket: Socket): boolean;
}

const ErrorReply = Type.Object({
  error: Type.Object({
    code: Type.Enum(Object.keys(ERRORS)),
    message: Type.String(),
    details: Type.Optional(Type.Unknown()),
  }),
});
const NO_QUERY = queryOf({});
const NOBODY: Caller = { workspaceId: "", name: "", operator: false };

function register(app: FastifyInstance, route: Route, { control, limits, isAdminSocket }: AppNeeds): void {
  const { method, path, summary, query = NO_QUERY, body, bodyHandling, reply: replySchema } = route;
  const status = route.status ?? (replySchema ? 200 : 204);
  const callers = new WeakMap<FastifyRequest, Caller>();
  const response = { [status]: replySchema ?? Type.Null(), default: ErrorReply };
  async function identify(request: FastifyRequest): Promise<Caller> {
    const caller = await authenticate(control, request.headers, isAdminSocket(request.socket));
    authorize(caller, route);
    callers.set(request, caller);
    return caller;
  }
  app.route({
    method,
    url: path,
    schema: {
      summary,
      querystring: query,
      ...(body && { body }),
      response,
      ...(route.access === "public" && { security: [] }),
    },
    // The caller is known before the body is read, so a stranger cannot make the daemon hold one.
    async onRequest(request, reply) {
      if (route.access === "public") return;
      let caller = await identify(request);
      const inLine = turnOnConnection(reply.raw);
      if (inLine) caller = await inLine.then(() => identify(request));
      if (!route.outlivesKey) whenRevoked(control, { caller, request, reply }, route, () => reply.raw.destroy());
    },
    // Nothing watches such a route's key while its body arrives.
    preHandler: route.outlivesKey ? identify : [],
    handler(request, reply) {
      const isRaw = bodyHandling === "bytes" || bodyHandling === "stream";
      const parsed = isRaw ? request.body : parseBody(request.body, maxValuesOf(limits), route.mayRound);
      if (body && bodyHandling === undefined) validate(body, parsed);
      if (bodyHandling !== "bytes") validate(query, request.query, "query");
      const params = request.params as Record<string, string>;
      const param = (name: string) => params[name === "rest" ? "*" : name] ?? "";
      const caller = callers.get(request) ?? NOBODY;
      return route.handle({
        caller,
        param,
        query: request.query as object,
        body: parsed,
        request,
        reply: reply.code(status),
      });
    },
  });
}

function asWritError(error: unknown, limits: Limits): WritError | undefined {
  if (error instanceof WritError) return error;
  if (error instanceof ChannelClosed) return new WritError("unavailable", `${error.message}. Try again.`);
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode === 413)
    return new WritError("too_large", `The body is larger than ${limits.bodyBytes} bytes (limits.bodyBytes).`);
  return statusCode < 500 ? new WritError("invalid", message) : undefined;
}

export async function buildApp(routes: Route[], needs: AppNeeds): Promise<FastifyInstance> {
  const { limits, log } = needs;
  function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const known = asWritError(error, limits);
    if (!known) log.error({ err: error, route: request.routeOptions.url }, "A request met a fault");
    const { code, message, details } = known ?? new WritError("internal", ERRORS.internal[1]);
    if (code === "unauthorized") reply.header("www-authenticate", "Bearer");
    // Fastify would hang up, and a client that is still sending would see a broken pipe in place of the reason.
    if (code === "too_large") reply.removeHeader("connection");
    if (code === "queue_full") reply.header("retry-after", "1");
    void reply.code(ERRORS[code][0]).type("application/json").send({ error: { code, message, details } });
  }

  const app = Fastify({
    bodyLimit: limits.bodyBytes,
    routerOptions: { maxParamLength: 8192 },
    exposeHeadRoutes: false,
    frameworkErrors: sendError,
    // The schemas describe the API. `register` applies them, lazily and with no coercion, as Fastify's own would not.
    schemaController: {
      compilersFactory: {
        buildValidator: (() => () => () => true) as never,
        buildSerializer: () => () => (data) => JSON.stringify(data),
      },
    },
  });
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((request) => {
    throw new WritError(
      "not_found",
      `There is no route ${request.method} ${request.url.split("?")[0]}. See /openapi.json.`,
    );
  });
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Writ", version: VERSION },
      components: { securitySchemes: { apiKey: { type: "http", scheme: "bearer" } } },
      security: [{ apiKey: [] }],
    },
  });
  app.removeAllContentTypeParsers();
  app.get("/openapi.json", { schema: { hide: true } }, async () => app.swagger());
  for (const streams of [false, true]) {
    await app.register(async (scope) => {
      if (streams) scope.addContentTypeParser("*", (_request, _payload, done) => done(null));
      else scope.addContentTypeParser("*", { parseAs: "buffer" }, (_request, bytes, done) => done(null, bytes));
      for (const route of routes) if ((route.bodyHandling === "stream") === streams) register(scope, route, needs);
    });
  }
  await app.ready();
  return app;
}
