/** Ranked search of one namespace. Its index is built by the first search, follows each write, and is never stored. */

import { LRUCache } from "lru-cache";
import { createLocks } from "../../locks.ts";
import { pages, type Reader } from "../../store/store.ts";
import { mayHold, nameText, termsOf, valueText } from "./terms.ts";
import { type Hit, TextIndex } from "./text-index.ts";

const MAX_INDEX_BYTES = 128 * 2 ** 20;
/** Indexing holds up the main thread, so it takes this much at a time, and no more than this of one value. */
const PIECE = 2 ** 20;
/** Each term is one more pass over the text, and past this many, indexing it all is quicker. */
const MAX_SIFTED_TERMS = 64;
/** A namespace that was too large is given another try once it has shrunk to this share. */
const RETRY_SHARE = 0.9;

interface Searchable {
  key: string;
  value: unknown;
}

interface Cached {
  /** Absent when the namespace is too large to keep one. */
  index?: TextIndex;
  /** How much text it had when it was found to be so. */
  characters?: number;
  /** While it is being built: keys that have been written since, which the build must not take back. */
  newer?: Set<string>;
}

const textOf = ({ key, value }: Searchable) => `${nameText(key)} ${valueText(value).slice(0, PIECE)}`;
const add = (index: TextIndex, entry: Searchable) => index.set(entry.key, textOf(entry));

export function createSearch(store: Reader, maxBytes = MAX_INDEX_BYTES) {
  const cache = new LRUCache<string, Cached>({
    maxSize: maxBytes,
    sizeCalculation: ({ index }) => index?.bytes ?? 256,
  });
  const exclusive = createLocks();

  /** The cache weighs an entry only when it is replaced. One that it has let go of has missed writes, and stays out. */
  function reweigh(prefix: string, { index, newer }: Cached): void {
    if (index && cache.peek(prefix)?.index === index) cache.set(prefix, index.bytes > maxBytes ? {} : { index, newer });
  }

  async function* entries(prefix: string): AsyncGenerator<Searchable[]> {
    for await (const page of pages(store, { prefix, maxBytes: PIECE })) yield page.map(([, text]) => JSON.parse(text));
  }

  async function build(prefix: string, checkPresent: () => Promise<void>): Promise<TextIndex | undefined> {
    const [index, newer] = [new TextIndex(), new Set<string>()];
    cache.set(prefix, { index, newer });
    try {
      // An erasure that began earlier is seen here, and one that begins later drops this entry.
      await checkPresent();
      for await (const page of entries(prefix)) {
        for (const entry of page) if (!newer.has(entry.key)) add(index, entry);
        reweigh(prefix, { index, newer });
        if (index.bytes > maxBytes) return undefined;
      }
    } catch (error) {
      cache.delete(prefix);
      throw error;
    }
    reweigh(prefix, { index });
    return index;
  }

  /** Searches a namespace that is too large for one index, a part at a time, and indexes only what may match. */
  async function scan(prefix: string, query: string, limit: number): Promise<Hit[]> {
    const terms = [...new Set(termsOf(query))];
    let [hits, part, characters] = [[] as Hit[], new TextIndex(), 0];
    function finishPart(): void {
      hits = [...hits, ...part.search(query, limit)].sort((left, right) => right.score - left.score).slice(0, limit);
      part = new TextIndex();
    }
    for await (const page of entries(prefix)) {
      for (const entry of page) {
        const text = textOf(entry);
        characters += text.length;
        if (terms.length > MAX_SIFTED_TERMS || mayHold(text, terms)) part.set(entry.key, text);
        else part.pass(text);
      }
      if (part.bytes > maxBytes / 4) finishPart();
    }
    finishPart();
    const cached = cache.peek(prefix) ?? {};
    cached.characters ??= characters;
    if (characters < cached.characters * RETRY_SHARE) cache.delete(prefix);
    return hits;
  }

  return {
    find: (prefix: string, query: string, limit: number, checkPresent: () => Promise<void>): Promise<Hit[]> =>
      exclusive(prefix, async () => {
        const cached = cache.get(prefix);
        const index = cached ? cached.index : await build(prefix, checkPresent);
        return index ? index.search(query, limit) : scan(prefix, query, limit);
      }),

    /** Call this once a key's write is staged. No entry means that it was deleted. */
    update(prefix: string, key: string, entry: Searchable | undefined): void {
      const { index, newer } = cache.peek(prefix) ?? {};
      if (index === undefined) return;
      newer?.add(key);
      if (entry) add(index, entry);
      else index.delete(key);
      // Only a search marks a namespace as too large, since it notes the size at the same time.
      if (index.bytes > maxBytes) cache.delete(prefix);
      else reweigh(prefix, { index, newer });
    },

    forget(erasedPrefix: string): void {
      for (const prefix of Array.from(cache.keys())) if (prefix.startsWith(erasedPrefix)) cache.delete(prefix);
    },
  };
}
