import Type, { type Static, type TProperties, type TSchema } from "typebox";
import type { Entry, Range, Reader } from "../store/store.ts";

/** A page may end early, so that large items cannot make a reply of any size. */
const PAGE_BYTES = 16 * 2 ** 20;

export const queryOf = <Properties extends TProperties>(properties: Properties) =>
  Type.Object(properties, { additionalProperties: false });

export const PageQuery = queryOf({
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000, default: 100 })),
  cursor: Type.Optional(Type.String({ pattern: "^[\\w-]*$", "x-rule": "must be the nextCursor of a page" })),
});
export type PageQuery = Static<typeof PageQuery>;

export const PageOf = (item: TSchema) =>
  Type.Object({ data: Type.Array(item), nextCursor: Type.Union([Type.String(), Type.Null()]) });

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export const encodeCursor = (key: string) => Buffer.from(key).toString("base64url");
export const decodeCursor = (cursor: string | undefined) =>
  cursor ? Buffer.from(cursor, "base64url").toString() : undefined;

/** One page of a range. `itemOf` leaves an entry out by giving nothing. */
export async function pageOf<Item>(
  reader: Reader,
  range: Range,
  { limit = 100, cursor }: PageQuery,
  itemOf: (entry: Entry) => Promise<Item | undefined> | Item | undefined,
): Promise<Page<Item>> {
  const from = cursor ? { [range.reverse ? "before" : "after"]: decodeCursor(cursor) } : {};
  const entries = await reader.range({ ...range, ...from, limit: limit + 1, maxBytes: PAGE_BYTES });
  const taken = entries.slice(0, limit);
  const more = entries.length > limit || entries.reduce((bytes, [, value]) => bytes + value.length, 0) > PAGE_BYTES;
  const items = await Promise.all(taken.map(async (entry) => itemOf(entry)));
  return {
    data: items.filter((item) => item !== undefined),
    nextCursor: more ? encodeCursor(taken.at(-1)?.[0] ?? "") : null,
  };
}
