import type { Client } from "../client/index.ts";

interface Named {
  id: string;
  name: string;
}

/** A page costs about as much as this many single records, so no listing costs much more than the look-ups it spares. */
const LOOKUPS_PER_PAGE = 16;

/** Looks up records' names by id, each once. A record that has gone, or that the key may not read, keeps its id. */
export function createNames(client: Client): (plural: string, id: string) => Promise<string> {
  const known = new Map<string, Promise<string>>();
  const kinds = new Map<string, { lookups: number; cursor?: string | null }>();

  async function lookUp(plural: string, id: string): Promise<string> {
    const kind = kinds.get(plural) ?? { lookups: 0 };
    kinds.set(plural, kind);
    if (++kind.lookups % LOOKUPS_PER_PAGE === 0 && kind.cursor !== null) {
      const query = { limit: 1000, cursor: kind.cursor };
      const page = await client.request<{ data: Named[]; nextCursor: string | null }>("GET", `/v1/${plural}`, {
        query,
      });
      kind.cursor = page.nextCursor;
      for (const record of page.data) known.set(record.id, Promise.resolve(record.name));
    }
    return (await client.request<Named>("GET", `/v1/${plural}/${encodeURIComponent(id)}`)).name;
  }

  return (plural, id) => {
    const name = known.get(id) ?? lookUp(plural, id).catch(() => id);
    known.set(id, name);
    return name;
  };
}
