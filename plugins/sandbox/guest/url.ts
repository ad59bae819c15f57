import { URL_PARTS } from "../url-service.ts";
import { askHost, parse, stringify } from "./host.ts";

type Pair = [name: string, value: string];
type Parts = Record<(typeof URL_PARTS)[number], string>;

/** Lets a URL and its `searchParams` keep each other up to date. */
const bind = Symbol("bind");

function ask<Answer>(question: object): Answer {
  const answer = askHost("url", stringify(question));
  if (answer === undefined || !/^(\[|\{|null$)/.test(answer)) throw new TypeError(answer);
  return parse(answer);
}

const text = (value: unknown) => String(value).toWellFormed();

function formEncode(value: string): string {
  const hex = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(value)
    .replace(/[!'()~]/g, hex)
    .replaceAll("%20", "+");
}

export class URLSearchParams {
  #pairs: Pair[];
  #onChange: ((query: string) => void) | undefined;

  constructor(init: string | Iterable<Iterable<unknown>> | Record<string, unknown> | null = "") {
    if (typeof init !== "object" || init === null) this.#pairs = init ? ask({ query: text(init) }) : [];
    else {
      const entries = Symbol.iterator in init ? Array.from(init) : Object.entries(init);
      this.#pairs = entries.map(([name, value]) => [text(name), text(value)]);
    }
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: string, value: string): void {
    this.#pairs.push([text(name), text(value)]);
    this.#change(this.#pairs);
  }

  set(name: string, value: string): void {
    const first = this.#pairs.find(matching(name));
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#change(this.#pairs.filter((pair) => pair === first || pair[0] !== first[0]));
  }

  delete(name: string, value?: string): void {
    const matches = matching(name, value);
    this.#change(this.#pairs.filter((pair) => !matches(pair)));
  }

  sort(): void {
    this.#change(this.#pairs.toSorted(([left], [right]) => Number(left > right) - Number(left < right)));
  }

  get(name: string): string | null {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name: string): string[] {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  has(name: string, value?: string): boolean {
    return this.#pairs.some(matching(name, value));
  }

  forEach(visit: (value: string, name: string, all: URLSearchParams) => void): void {
    for (const [name, value] of this.#pairs) visit(value, name, this);
  }

  keys(): Iterator<string> {
    return this.#pairs.map(([name]) => name).values();
  }

  values(): Iterator<string> {
    return this.#pairs.map(([, value]) => value).values();
  }

  entries(): Iterator<Pair> {
    return this.#pairs.map((pair): Pair => [...pair]).values();
  }

  [Symbol.iterator](): Iterator<Pair> {
    return this.entries();
  }

  toString(): string {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }

  [bind](query: string, onChange: (query: string) => void): this {
    this.#pairs = query ? ask({ query }) : [];
    this.#onChange = onChange;
    return this;
  }

  #change(pairs: Pair[]): void {
    this.#pairs = pairs;
    this.#onChange?.(this.toString());
  }
}

function matching(name: string, value?: string): (pair: Pair) => boolean {
  return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value));
}

function parseUrl(href: unknown, base?: unknown): Parts | null {
  return ask({ href: text(href), base: base === undefined ? undefined : text(base) });
}

export class URL {
  #parts: Parts;
  #searchParams: URLSearchParams | undefined;

  static {
    for (const part of URL_PARTS) {
      Object.defineProperty(URL.prototype, part, {
        enumerable: true,
        get(this: URL) {
          return this.#parts[part];
        },
        set(this: URL, value: unknown) {
          if (part === "href") this.#parts = new URL(value).#parts;
          else this.#set(part, text(value));
          if (this.#searchParams) this.#bind(this.#searchParams);
        },
      });
    }
  }

  static canParse(href: unknown, base?: unknown): boolean {
    return parseUrl(href, base) !== null;
  }

  static parse(href: unknown, base?: unknown): URL | null {
    return URL.canParse(href, base) ? new URL(href, base) : null;
  }

  constructor(href: unknown, base?: unknown) {
    const parts = parseUrl(href, base);
    if (!parts) throw new TypeError(`Invalid URL: ${text(href)}`);
    this.#parts = parts;
  }

  get searchParams(): URLSearchParams {
    this.#searchParams ??= this.#bind(new URLSearchParams());
    return this.#searchParams;
  }

  toString(): string {
    return this.#parts.href;
  }

  toJSON(): string {
    return this.#parts.href;
  }

  #bind(searchParams: URLSearchParams): URLSearchParams {
    return searchParams[bind](this.#parts.search, (query) => this.#set("search", query));
  }

  #set(part: string, value: string): void {
    this.#parts = ask({ href: this.#parts.href, part, value });
  }
}
