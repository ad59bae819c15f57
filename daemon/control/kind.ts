/** What makes one kind of control record differ from another. Versions, names, the change log and routes are shared. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import type { PluginFolder } from "../../plugins/loader/folder.ts";
import type { Link } from "../../plugins/toolset.ts";
import type { FrozenTool } from "../../policy/frozen-config.ts";
import type { Caller } from "../caller.ts";
import type { FieldProblem } from "../errors.ts";
import type { Vault } from "../keyring.ts";
import type { Write } from "../store/store.ts";
import type { Records } from "./records.ts";
import type { Transaction } from "./transaction.ts";

export const Meta = Type.Object({
  id: Type.String(),
  name: Type.String(),
  version: Type.Integer({ description: "Rises with each change" }),
  createdAt: Type.String(),
  updatedAt: Type.String(),
  managedBy: Type.Optional(Type.String({ description: "The `managedBy` of the workspace file that made it" })),
});
export type Meta = Static<typeof Meta>;

export type Stored<Fields> = Meta &
  Fields & {
    /** Those of its addresses that the operator named, which may be private ones. */
    trusted?: string[];
  };

/** A record as the API shows it. Whatever a kind keeps under `hidden` never leaves the daemon. */
export type View<Fields> = Meta & Omit<Fields, "hidden">;

export function viewOf<Fields>(record: Stored<Fields>): View<Fields> {
  const { hidden: _hidden, trusted: _trusted, ...view } = record as Stored<Fields> & { hidden?: unknown };
  return view as View<Fields>;
}

export function bodySchema<Properties extends TProperties>(properties: Properties) {
  return Type.Object(
    { name: Type.String({ minLength: 1, maxLength: 128 }), ...properties },
    { additionalProperties: false },
  );
}

/** What the kinds need from the rest of the daemon. */
export interface Facilities {
  vault: Vault;
  builtins: ReadonlyMap<string, FrozenTool>;
  plugins: Pick<PluginFolder, "get">;
  /** Gives the syntax problem of a JSONata expression, if it has one. */
  checkExpression(expression: string): Promise<string | undefined>;
  /** A way to fetch a toolset's document, under its connection if that exists. */
  documentLink(workspaceId: string, source: { url?: string; connection?: string; trusted: boolean }): Promise<Link>;
  /** Why a remote toolset's tools could not last be listed, by the toolset's id. */
  listingErrors: Map<string, string>;
}

export interface Edit<Body, Fields> {
  id: string;
  previous: Stored<Fields> | undefined;
  /** The fields that the caller named, before they were merged with the stored ones. */
  named: Partial<Body>;
  /** What `prefetch` gave. */
  fetched: unknown;
  /** Adds to this one reply what is never shown again. */
  reveal(fields: object): void;
}

export interface Kind<Body = { name: string }, Fields = object> {
  /** The name in paths, such as `api-keys`. */
  plural: string;
  singular: string;
  idPrefix: string;
  body: TObject;
  /** For the API's description: the fields of a reply that its body does not have in the same form. */
  shown?: TProperties;
  /** The most that a workspace may hold. */
  max?: number;
  /** Names may hold slashes. */
  slashes?: true;
  /** No frozen configuration depends on these records. */
  outsideConfigs?: true;
  /** A configuration takes one in only when another record names it, so a new one changes none. */
  usedByReference?: true;
  /** As on a route: the paths in a body where an integer past 2^53 is let through. */
  mayRound?: RegExp;
  /** Fields that keep their stored value when a workspace file leaves them out. */
  sticky?: (keyof Body & string)[];

  /** Does what is slow, such as reading a URL, before the workspace is locked. */
  prefetch?(
    named: Partial<Body>,
    previous: Stored<Fields> | undefined,
    caller: Caller,
    records: Records,
  ): Promise<unknown>;
  /** Checks the rules that the schema cannot, and turns names into ids. */
  build(body: Body, edit: Edit<Body, Fields>, transaction: Transaction): Promise<Fields> | Fields;
  /** The body that would make this record again, secrets included. By default, its own fields. */
  bodyOf?(record: Stored<Fields>, records: Records): Promise<Partial<Body>> | Partial<Body>;
  /** What is legal but suspect. */
  warnings?(record: Stored<Fields>, records: Records): Promise<FieldProblem[]>;
  /** Facts of the moment that replies add to the record. */
  live?(record: Stored<Fields>, records: Records): Promise<object>;

  /** The addresses in a body that the daemon would connect to. */
  addresses?(body: Partial<Body>): (string | undefined)[];
  /** The part of the name index in which a body's name must be unique, when that is not the whole workspace. */
  nameScope?(body: Partial<Body>, records: Records): Promise<string>;
  /** What this record uses: other records' ids, or handles. */
  uses?(record: Stored<Fields>): (string | undefined)[];
  /** What others use this record by, when they hold its name and not its id. */
  handle?(record: Stored<Fields>): string | undefined;
  /** Lets go of a record that is being deleted, where that is allowed, in place of preventing it. */
  release?(record: Stored<Fields>, usedId: string): Partial<Fields> | undefined;
  /** Keys of the store that exist for as long as the record has this form. */
  indexes?(record: Stored<Fields>, workspaceId: string): Write[];
  /** Refuses a deletion, or arranges for what the record owns to go with it. */
  deleting?(record: Stored<Fields>, transaction: Transaction): Promise<void> | void;
}

/** Code that treats all kinds alike sees them so. */
export type AnyKind = Kind<{ name: string }, object>;

export type RecordOf<K> = K extends Kind<infer _Body, infer Fields> ? Stored<Fields> : never;
export type ViewOf<K> = K extends Kind<infer _Body, infer Fields> ? View<Fields> : never;
export type BodyOf<K> = K extends Kind<infer Body, infer _Fields> ? Body : never;

export function withoutName<Body extends { name: string }>({ name: _name, ...fields }: Body): Omit<Body, "name"> {
  return fields;
}
