/** How each search provider is asked, and how its answer is read. */

import { isRecord } from "../../../policy/json-value.ts";
import { WritError } from "../../errors.ts";

type Fields = Record<string, unknown>;

/** A result whose fields have not been checked. */
export type Found = Record<"title" | "url" | "snippet" | "published", unknown>;

interface SearchProvider {
  name: string;
  defaultUrl?: string;
  path: string;
  keyHeader?: string;
  parameters(query: string, count: number): Record<string, string>;
  /** What the operator should do about a status. */
  remedies: Record<number, string>;
  /** Titles and snippets come as HTML. */
  markup: boolean;
  /** Gives nothing when the answer is not in the provider's form. */
  read(answer: Fields): Found[] | undefined;
}

const recordsIn = (list: unknown) => (Array.isArray(list) ? list.filter(isRecord) : undefined);

const searxng: SearchProvider = {
  name: "SearXNG",
  path: "/search",
  parameters: (q) => ({ q, format: "json" }),
  remedies: { 403: "add json to search.formats in its settings.yml", 429: "exempt Writ from its limiter" },
  markup: false,
  read({ results, unresponsive_engines: failed }) {
    const found = recordsIn(results);
    // When every engine fails, the answer is a 200 that would otherwise read as "the web has nothing on this".
    if (found?.length === 0 && Array.isArray(failed) && failed.length > 0) {
      const engines = failed.map((engine) => [engine].flat().join(": ")).join(", ");
      throw new WritError("unavailable", `SearXNG found nothing, and some of its engines failed (${engines})`);
    }
    return found?.map(({ title, url, content, publishedDate }) => ({
      title,
      url,
      snippet: content,
      published: publishedDate,
    }));
  },
};

const brave: SearchProvider = {
  name: "Brave Search",
  defaultUrl: "https://api.search.brave.com",
  path: "/res/v1/web/search",
  keyHeader: "x-subscription-token",
  parameters: (q, count) => ({ q, count: String(count), result_filter: "web", text_decorations: "false" }),
  remedies: {
    401: "check search.apiKey",
    422: "check search.apiKey, and use at most 50 words",
    429: "try again later",
  },
  markup: true,
  read({ type, web }) {
    // With no results, `web` is left out.
    if (!isRecord(web)) return type === "search" ? [] : undefined;
    return recordsIn(web.results)?.map(({ title, url, description, page_age: published }) => ({
      title,
      url,
      snippet: description,
      published,
    }));
  },
};

export const SEARCH_PROVIDERS = { searxng, brave };
