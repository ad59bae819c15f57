/** Turns a body into a record's next form. The API, workspace files and agents all write through here. */

import { newId } from "../../actors/ids.ts";
import { invalid, WritError } from "../errors.ts";
import { checkKeyText, validate } from "../validation.ts";
import type { Kind, Stored } from "./kind.ts";
import { looksLikeId, type Records } from "./records.ts";
import { hasForm, type Transaction } from "./transaction.ts";

export interface Submission<Fields> {
  previous?: Stored<Fields>;
  /** Not yet checked. */
  body: unknown;
  /** The body names only the fields that change; a null removes one. Otherwise it replaces the record. */
  patch?: boolean;
  fetched?: unknown;
  managedBy?: string;
}

export interface Saved<Fields> {
  record: Stored<Fields>;
  revealed: object;
}

/** The body that would make the record again. */
async function storedBody<Body, Fields>(kind: Kind<Body, Fields>, record: Stored<Fields>, records: Records) {
  const own = Object.entries(record).filter(([field]) => Object.hasOwn(kind.body.properties, field));
  return { ...Object.fromEntries(own), ...(await kind.bodyOf?.(record, records)) } as Body;
}

export function asFields(body: unknown): Record<string, unknown> {
  if (typeof body !== "object" || body === null || Array.isArray(body)) throw invalid("", "The body must be an object");
  return body as Record<string, unknown>;
}

export function checkName(name: string, slashes: boolean): void {
  checkKeyText("name", name);
  if (name !== name.trim()) throw invalid("name", "must not start or end with white space");
  if (looksLikeId(name)) throw invalid("name", "must not look like an id");
  if (name.includes("/") && !slashes) throw invalid("name", "must not hold a slash");
  if (name.split("/").some((part) => /^\.{0,2}$/.test(part))) throw invalid("name", "must be usable in a URL's path");
}

export async function save<Body extends { name: string }, Fields>(
  transaction: Transaction,
  kind: Kind<Body, Fields>,
  { previous, body: submitted, patch, fetched, managedBy = previous?.managedBy }: Submission<Fields>,
): Promise<Saved<Fields>> {
  const { records, caller } = transaction;
  const named = asFields(submitted);
  const stored = previous && Object.entries(await storedBody(kind, previous, records));
  const kept = stored?.filter(([field]) => patch || kind.sticky?.some((sticky) => sticky === field)) ?? [];
  const merged = Object.entries({ ...Object.fromEntries(kept), ...named });
  const isCleared = ([field, value]: [string, unknown]) => value === null && Object.hasOwn(kind.body.properties, field);
  const body = Object.fromEntries(merged.filter((entry) => !isCleared(entry))) as Body;
  validate(kind.body, body);
  checkName(body.name, kind.slashes === true);

  const namesake = await records.named(kind, body.name, await kind.nameScope?.(body, records));
  if (namesake && namesake.id !== previous?.id) {
    throw new WritError(
      "conflict",
      `name: the ${kind.singular} ${body.name} already exists. Change it, or pick another name.`,
    );
  }
  if (!previous && kind.max !== undefined && (await records.all(kind)).length >= kind.max) {
    throw new WritError("limit_reached", `A workspace holds at most ${kind.max} ${kind.plural}. Delete one first.`);
  }

  const id = previous?.id ?? newId(kind.idPrefix);
  const revealed = {};
  const given = Object.fromEntries(
    Object.entries(body).filter(([field]) => Object.hasOwn(named, field)),
  ) as Partial<Body>;
  const edit = { id, previous, named: given, fetched, reveal: (fields: object) => Object.assign(revealed, fields) };
  const fields = await kind.build(body, edit, transaction);

  // An address keeps its standing while it is unchanged, and gains it only by being named over the admin socket.
  const vouchedFor = [...(previous?.trusted ?? []), ...((caller.operator && kind.addresses?.(given)) || [])];
  const trusted = kind.addresses?.(body).filter((address) => address !== undefined && vouchedFor.includes(address));
  const form = {
    id,
    name: body.name.normalize(),
    ...fields,
    managedBy,
    trusted: trusted?.length ? trusted : undefined,
  } as Stored<Fields>;
  // A file's entry that changes nothing vouches for nothing, or applying an export would trust whatever a key wrote.
  if (previous && !patch && hasForm(previous, { ...form, trusted: previous.trusted })) {
    return { record: previous, revealed };
  }
  return { record: await transaction.put(kind, previous, form), revealed };
}
