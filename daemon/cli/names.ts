import type { Client } from "../client/index.ts";

/** Looks up records' names by id, each once. A record that has gone, or that the key may not read, keeps its id. */
export function createNames(client: Client): (plural: string, id: string) => Promise<string> {
  const known = new Map<string, Promise<string>>();
  return (plural, id) => {
    const name =
      known.get(id) ??
      client.request<{ name: string }>("GET", `/v1/${plural}/${encodeURIComponent(id)}`).then(
        (record) => record.name,
        () => id,
      );
    known.set(id, name);
    return name;
  };
}
