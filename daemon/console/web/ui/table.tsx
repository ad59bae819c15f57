/** Lists are shown a page at a time, so a page costs the same however long the list is. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Page } from "../../../api/paging.ts";
import { useLoad } from "../use-load.ts";
import { Loaded } from "./notices.tsx";

/** By heading. */
export type Columns<Item> = Record<string, (item: Item) => ComponentChildren>;

export function Table<Item>({ columns, items }: { columns: Columns<Item>; items: Item[] }) {
  return (
    <div class="scroller">
      <table class="records">
        <thead>
          <tr>
            {Object.keys(columns).map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={Reflect.get(Object(item), "id") ?? index}>
              {Object.entries(columns).map(([heading, cell]) => (
                <td key={heading} data-heading={heading}>
                  {cell(item) ?? <span class="muted">–</span>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedProps<Item> {
  load(query: { limit: number; cursor?: string }): Promise<Page<Item>>;
  /** What `load` depends on. A change goes back to the first page. */
  filter?: string;
  limit?: number;
  everyMs?: number;
  empty: ComponentChildren;
}

export function Paged<Item>(props: PagedProps<Item> & { children(items: Item[]): ComponentChildren }) {
  const { load, filter, limit = 50, everyMs, empty, children } = props;
  const [trail, setTrail] = useState<{ filter?: string; cursors: string[] }>({ cursors: [] });
  const cursors = trail.filter === filter ? trail.cursors : [];
  const cursor = cursors.at(-1);
  const page = useLoad(() => load({ limit, cursor }), [filter, cursor], { everyMs });
  const turnTo = (next: string[]) => page.isCurrent && setTrail({ filter, cursors: next });
  return (
    <Loaded from={page}>
      {({ data, nextCursor }) => (
        <>
          {data.length > 0 ? children(data) : empty}
          {(cursor !== undefined || nextCursor !== null) && (
            <div class="pager">
              <span class="muted small">Page {cursors.length + 1}</span>
              <button type="button" disabled={cursor === undefined} onClick={() => turnTo(cursors.slice(0, -1))}>
                Previous
              </button>
              <button type="button" disabled={!nextCursor} onClick={() => turnTo([...cursors, nextCursor ?? ""])}>
                Next
              </button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}

export const PagedTable = <Item,>({ columns, ...paging }: PagedProps<Item> & { columns: Columns<Item> }) => (
  <div class="card">
    <Paged {...paging}>{(items) => <Table columns={columns} items={items} />}</Paged>
  </div>
);
