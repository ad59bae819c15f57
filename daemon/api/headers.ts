/** The request headers that mean the same on every route. */

import type { FastifyRequest } from "fastify";
import { invalid } from "../errors.ts";

/** The version that `If-Match` names, quoted or not. */
export function expectedVersion({ headers }: FastifyRequest): number | undefined {
  const header = headers["if-match"];
  if (header === undefined || header === "*") return undefined;
  const [, version] = /^(?:W\/)?"?(\d+)"?$/.exec(header) ?? [];
  if (version === undefined) throw invalid("If-Match", 'must be a version, such as "3"');
  return Number(version);
}

export function idempotencyKeyOf({ headers }: FastifyRequest): string | undefined {
  const key = headers["idempotency-key"]?.toString();
  if (key === "" || (key?.length ?? 0) > 512) throw invalid("Idempotency-Key", "must have 1 to 512 characters");
  return key;
}
