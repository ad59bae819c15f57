import Type, { type Static, type TProperties, type TSchema } from "typebox";
import { invalid } from "../errors.ts";
import type { Entry, Range, Reader } from "../store/store.ts";

/** A page may end early, so that large items cannot make a reply of any size. */
const PAGE_BYTES = 16 * 2 ** 20;
/** It also ends once a filter has looked through this many entries, so that no request reads a whole history. */
const PAGE_ENTRIES = 4000;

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

/** One that was mangled on its way back would give the wrong page, and nobody would know. */
export function decodeCursor(cursor: string | undefined): string | undefined {
  if (!cursor) return undefined;
  const key = Buffer.from(cursor, "base64url").toString();
  if (encodeCursor(key) !== cursor) throw invalid("cursor", "must be the nextCursor of a page");
  return key;
}

/** One page of a range. `itemOf` leaves an entry out by giving nothing, and later entries then fill its place. */
export async function pageOf<Item>(
  reader: Reader,
  range: Range,
  { limit = 100, cursor }: PageQuery,
  itemOf: (entry: Entry) => Promise<Item | undefined> | Item | undefined,
): Promise<Page<Item>> {
  const data: Item[] = [];
  let [last, entriesRead, bytesRead] = [decodeCursor(cursor), 0, 0];
  for (;;) {
    // Each batch doubles what has been read, so a rare kind takes few trips and a common one wastes little.
    const count = Math.max(limit, entriesRead);
    const from = last === undefined ? {} : { [range.reverse ? "before" : "after"]: last };
    const entries = await reader.range({ ...range, ...from, limit: count + 1, maxBytes: PAGE_BYTES - bytesRead });
    const items = await Promise.all(entries.slice(0, count).map(async (entry) => itemOf(entry)));
    let taken = 0;
    while (taken < items.length && data.length < limit) {
      const item = items[taken++];
      if (item !== undefined) data.push(item);
    }
    last = entries[taken - 1]?.[0] ?? last;
    entriesRead += taken;
    bytesRead += entries.reduce((bytes, [, value]) => bytes + value.length, 0);
    const isHeavy = bytesRead >= PAGE_BYTES;
    if (taken === entries.length && !isHeavy) return { data, nextCursor: null };
    if (data.length === limit || isHeavy || entriesRead >= PAGE_ENTRIES)
      return { data, nextCursor: encodeCursor(last ?? "") };
  }
}
