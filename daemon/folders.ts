/** Where a daemon keeps its store and its keys. */

import { open } from "node:fs/promises";
import { join } from "node:path";

export interface Folders {
  data: string;
  keysDir?: string;
}

export const storeFolder = (data: string) => join(data, "store");
export const keysFolder = ({ data, keysDir }: Folders) => keysDir ?? join(data, "keys");

/** A file that has been made, renamed or removed is so for certain only after this. */
export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}
