/** The ways in which a connection proves itself. */

import Type, { type Static, type TProperties } from "typebox";
import { invalid } from "../../errors.ts";
import { checkUrl } from "../../validation.ts";

const Text = Type.String({ minLength: 1, maxLength: 16_384 });

const method = <Name extends string, Properties extends TProperties>(name: Name, properties: Properties) =>
  Type.Object({ type: Type.Literal(name), ...properties }, { additionalProperties: false });

const METHODS = {
  bearer: method("bearer", { token: Text }),
  header: method("header", { name: Text, value: Text }),
  query: method("query", { name: Text, value: Text }),
  basic: method("basic", {
    username: Type.String({ maxLength: 16_384 }),
    password: Type.String({ maxLength: 16_384 }),
  }),
  oauth2: method("oauth2", {
    tokenUrl: Text,
    clientId: Text,
    clientSecret: Text,
    refreshToken: Type.Optional(Text),
    scope: Type.Optional(Text),
  }),
  env: method("env", { values: Type.Record(Type.String(), Type.String()) }),
};

export type Auth = Static<(typeof METHODS)[keyof typeof METHODS]>;

/** The method is picked by `type` before the rest is checked, so that an error speaks of the one that was meant. */
export const Auth = Type.Unsafe<Auth>({
  type: "object",
  required: ["type"],
  properties: { type: { enum: Object.keys(METHODS) } },
  allOf: Object.entries(METHODS).map(([type, schema]) => ({
    if: { properties: { type: { const: type } }, required: ["type"] },
    // oxlint-disable-next-line unicorn/no-thenable -- This is JSON Schema's keyword.
    then: schema,
  })),
});

/** A secret that was pasted or read from a file often ends in a newline, which is no part of it. */
export function checkedAuth(auth: Auth): Auth {
  switch (auth.type) {
    case "bearer":
      return { ...auth, token: headerValue("auth.token", auth.token) };
    case "header":
      if (!/^[\w!#$%&'*+.^`|~-]+$/.test(auth.name)) throw invalid("auth.name", "is not a legal header name");
      return { ...auth, value: headerValue("auth.value", auth.value) };
    case "query":
      return { ...auth, value: line(auth.value) };
    case "basic":
      if (auth.username.includes(":")) throw invalid("auth.username", "must not hold a colon");
      return { ...auth, username: line(auth.username), password: line(auth.password) };
    case "oauth2": {
      checkUrl("auth.tokenUrl", auth.tokenUrl);
      const refresh = auth.refreshToken !== undefined && { refreshToken: line(auth.refreshToken) };
      return { ...auth, clientId: line(auth.clientId), clientSecret: line(auth.clientSecret), ...refresh };
    }
    case "env": {
      const bad = Object.entries(auth.values).find(
        ([name, value]) => !/^[A-Za-z_]\w*$/.test(name) || value.includes("\0"),
      );
      if (bad) throw invalid(`auth.values.${bad[0]}`, "is not a usable environment variable");
      return auth;
    }
  }
}

const line = (text: string) => text.replace(/\r?\n$/, "");

function headerValue(path: string, text: string): string {
  const value = text.trim();
  if (!/^[\x20-\x7e]+$/.test(value)) throw invalid(path, "is blank, or holds characters that a header cannot carry");
  return value;
}

/** The part that replies, exports and the change log may show. */
export function publicAuth(auth: Auth): { type: Auth["type"] } & Record<string, unknown> {
  if (auth.type === "header" || auth.type === "query") return { type: auth.type, name: auth.name };
  if (auth.type === "oauth2")
    return { type: auth.type, tokenUrl: auth.tokenUrl, clientId: auth.clientId, scope: auth.scope };
  return auth.type === "env" ? { type: auth.type, names: Object.keys(auth.values) } : { type: auth.type };
}
