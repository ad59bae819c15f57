import Type from "typebox";
import { JsonObject } from "../../actors/records.ts";
import type { Keyring } from "../keyring.ts";
import type { Workers } from "../workers.ts";
import { type Route, route } from "./route.ts";

const Jwks = Type.Object({ keys: Type.Array(JsonObject) });

interface Needs {
  keyring: Keyring;
  workers: Workers;
  /** Throws the reason why the daemon cannot serve, if there is one. */
  checkHealth(): void;
}

export function systemRoutes({ keyring, workers, checkHealth }: Needs): Route[] {
  return [
    route({
      method: "GET",
      path: "/healthz",
      summary: "Say whether the daemon is serving; 503 gives the reason why not",
      access: "public",
      reply: Type.Object({ status: Type.Literal("ok") }),
      async handle() {
        checkHealth();
        return { status: "ok" };
      },
    }),
    route({
      method: "GET",
      path: "/v1/signing-keys",
      summary: "The public keys, as a JWK set, with the current one first",
      access: ["read", "turns", "approve", "publish", "configure"],
      agentKeys: true,
      reply: Jwks,
      handle: async () => keyring.jwks(),
    }),
    route({
      method: "POST",
      path: "/v1/signing-keys/rotate",
      summary: "Sign with a new key from now on; the old ones stay published",
      access: "operator",
      reply: Jwks,
      async handle() {
        await keyring.rotate((keys) => workers.askAll((worker) => worker.call("setKeys", keys)));
        return keyring.jwks();
      },
    }),
  ];
}
