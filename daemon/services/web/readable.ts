import { setImmediate } from "node:timers/promises";
import { type Handler, Parser } from "htmlparser2";
import { TextWriter } from "./text-writer.ts";

type Attributes = Record<string, string>;

const words = (text: string) => new Set(text.split(" "));
const UNSEEN = words(
  "script style template svg canvas iframe object audio video select datalist textarea noembed noframes",
);
const CLUTTER_ROLES = words("navigation banner contentinfo search menu menubar toolbar");
const PARAGRAPHS = words("p blockquote figure section article main header footer aside dl hr form fieldset details");
const LINES = words("div br dt dd caption figcaption summary address legend center");
const MAX_DEPTH = 256;
const MAX_INDENT = 8;
const MAX_URL_CHARACTERS = 2048;
/** A few milliseconds of work, after which the main thread gets on with whatever else is waiting. */
const SLICE_CHARACTERS = 32 * 1024;

/** A page as compact, Markdown-like text: what a reader would see, less the site's navigation. */
export async function readableText(html: string, baseUrl: string, signal?: AbortSignal) {
  const page = new Page(baseUrl, html.length);
  const parser = new ShallowParser(html, page);
  for (let start = 0; start < html.length; start += SLICE_CHARACTERS) {
    if (start > 0) await setImmediate(undefined, { signal });
    parser.write(html.slice(start, start + SLICE_CHARACTERS));
  }
  parser.end();
  const title = page.title?.replace(/\s+/g, " ").trim();
  return { ...(title && { title }), text: page.writer.text() };
}

/** The parser's work per tag grows with the depth, so tags below a fixed depth are dropped and their text kept. */
class ShallowParser extends Parser {
  readonly #html: string;
  readonly #page: Page;
  readonly #dropped = new Map<string, number>();

  constructor(html: string, page: Page) {
    super(page);
    this.#html = html;
    this.#page = page;
  }

  override onopentagname(start: number, end: number): void {
    const { depth } = this.#page;
    if (depth < MAX_DEPTH) {
      if (this.#dropped.size > 0) this.#dropped.clear();
      return super.onopentagname(start, end);
    }
    const name = this.#html.slice(start, end).toLowerCase();
    if (depth === MAX_DEPTH && UNSEEN.has(name)) return super.onopentagname(start, end);
    this.#dropped.set(name, (this.#dropped.get(name) ?? 0) + 1);
    this.#page.ontext(" ");
  }

  override onclosetag(start: number, end: number): void {
    const name = this.#html.slice(start, end).toLowerCase();
    const dropped = this.#dropped.get(name);
    if (dropped) this.#dropped.set(name, dropped - 1);
    else if (this.#page.isOpen(name) || name === "p" || name === "br") super.onclosetag(start, end);
    else this.startIndex = end + 1;
  }
}

interface Table {
  rows: number;
  cells: number;
  /** A table that only arranges the page is read as ordinary blocks. */
  isData: boolean;
}

class Page implements Partial<Handler> {
  readonly writer = new TextWriter();
  title?: string;
  /** Each open element, with what to do at its end. */
  readonly #open: { name: string; onEnd: (() => void) | undefined }[] = [];
  readonly #openCounts = new Map<string, number>();
  readonly #lists: { next?: number }[] = [];
  readonly #tables: Table[] = [];
  #mode: "shown" | "hidden" | "title" = "shown";
  #inCell = false;
  #baseUrl: string;
  #hasBase = false;
  /** Short links against a long base could otherwise make the text far larger than the page. */
  #linkCharactersLeft: number;

  constructor(baseUrl: string, pageCharacters: number) {
    this.#baseUrl = baseUrl;
    this.#linkCharactersLeft = 2 * pageCharacters + 64 * 1024;
  }

  get depth(): number {
    return this.#open.length;
  }

  isOpen(name: string): boolean {
    return Boolean(this.#openCounts.get(name));
  }

  onopentag(name: string, attributes: Attributes): void {
    const key = name.toLowerCase();
    this.#open.push({ name: key, onEnd: this.#mode === "shown" ? this.#begin(key, attributes) : undefined });
    this.#openCounts.set(key, (this.#openCounts.get(key) ?? 0) + 1);
  }

  onclosetag(): void {
    const element = this.#open.pop();
    if (!element) return;
    this.#openCounts.set(element.name, (this.#openCounts.get(element.name) ?? 1) - 1);
    element.onEnd?.();
  }

  ontext(text: string): void {
    if (this.#mode === "title") this.title += text;
    if (this.#mode !== "shown") return;
    if (this.isOpen("pre") && !this.#inCell) return this.writer.write(text.replace(/\r\n?/g, "\n"));
    const collapsed = text.replace(/\s+/g, " ");
    const trimmed = collapsed.trim();
    if (collapsed.startsWith(" ")) this.writer.space();
    if (trimmed) this.writer.write(this.#inCell ? trimmed.replaceAll("|", "\\|") : trimmed);
    if (collapsed.endsWith(" ")) this.writer.space();
  }

  #begin(name: string, attributes: Attributes): (() => void) | undefined {
    if (name === "title" || this.#isClutter(name, attributes)) {
      this.#mode = name === "title" && this.title === undefined ? "title" : "hidden";
      if (this.#mode === "title") this.title = "";
      return () => (this.#mode = "shown");
    }
    if (/^h[1-6]$/.test(name)) return this.#block(2, `${"#".repeat(Number(name[1]))} `);
    if (name === "blockquote") return this.#block(2, "> ");
    if (PARAGRAPHS.has(name)) return this.#block(this.#lists.length > 0 ? 1 : 2);
    if (LINES.has(name)) return this.#block(1);
    switch (name) {
      case "a":
        return this.#link(attributes.href);
      case "img":
        if (attributes.alt?.trim()) this.ontext(` (image: ${attributes.alt}) `);
        return undefined;
      case "base":
        if (attributes.href && !this.#hasBase) this.#baseUrl = this.#absolute(attributes.href) ?? this.#baseUrl;
        this.#hasBase ||= Boolean(attributes.href);
        return undefined;
      case "code":
        return this.isOpen("pre") || this.isOpen("code") ? undefined : this.writer.wrap("`", "`");
      case "sup":
        return this.writer.wrap("^", "");
      case "del":
      case "s":
        return this.writer.wrap("~~", "~~");
      case "pre":
        return this.#inCell ? undefined : this.#block(2, "```\n", "\n```");
      case "ul":
      case "ol":
        return this.#list(name === "ol" ? Number.parseInt(attributes.start ?? "", 10) || 1 : undefined);
      case "li":
        return this.#item();
      case "table":
        return this.#table(attributes.role !== "presentation");
      case "tr":
        return this.#row();
      case "td":
      case "th":
        return this.#cell();
      default:
        return undefined;
    }
  }

  #isClutter(name: string, attributes: Attributes): boolean {
    if (UNSEEN.has(name) || name === "nav" || CLUTTER_ROLES.has(attributes.role ?? "")) return true;
    if (name === "dialog" && !("open" in attributes)) return true;
    // An article's own footer is part of what it says.
    if (name === "footer" && !["article", "main", "section", "blockquote"].some((outer) => this.isOpen(outer)))
      return true;
    // Pages that hide all their content until a script has run still mean it to be read.
    if (name === "html" || name === "body") return false;
    if (("hidden" in attributes && attributes.hidden !== "until-found") || attributes["aria-hidden"] === "true")
      return true;
    return /(^|;)(display:none|visibility:hidden)/i.test(attributes.style?.replace(/\s+/g, "") ?? "");
  }

  #break(count: number): void {
    // A break in a cell would end the row.
    if (this.#inCell) this.writer.space();
    else this.writer.breakLine(count);
  }

  #block(breaks: number, before = "", after = ""): () => void {
    this.#break(breaks);
    const unwrap = before && !this.#inCell ? this.writer.wrap(before, after) : undefined;
    return () => {
      unwrap?.();
      this.#break(breaks);
    };
  }

  #link(href: string | undefined): (() => void) | undefined {
    const url = href === undefined || href.startsWith("#") || this.isOpen("pre") ? undefined : this.#absolute(href);
    return url ? this.writer.wrap("[", `](${url.replaceAll("(", "%28").replaceAll(")", "%29")})`) : undefined;
  }

  #absolute(href: string): string | undefined {
    this.#linkCharactersLeft -= href.length + (href.includes("://") ? 0 : this.#baseUrl.length);
    if (this.#linkCharactersLeft < 0) return undefined;
    const url = URL.parse(href, this.#baseUrl)?.href ?? "";
    return /^(https?|mailto|tel):/.test(url) && url.length <= MAX_URL_CHARACTERS ? url : undefined;
  }

  #list(first: number | undefined): () => void {
    const end = this.#block(this.#lists.length > 0 ? 1 : 2);
    this.#lists.push({ next: first });
    return () => {
      this.#lists.pop();
      end();
    };
  }

  #item(): () => void {
    const list = this.#lists.at(-1);
    const indent = "  ".repeat(Math.min(Math.max(this.#lists.length - 1, 0), MAX_INDENT));
    return this.#block(1, indent + (list?.next === undefined ? "- " : `${list.next++}. `));
  }

  #table(isData: boolean): () => void {
    const outer = this.#tables.at(-1);
    if (outer) outer.isData = false;
    this.#inCell = false;
    this.writer.marker = "";
    this.#tables.push({ rows: 0, cells: 0, isData });
    const end = this.#block(2);
    return () => {
      this.#tables.pop();
      end();
    };
  }

  #row(): () => void {
    const table = this.#tables.at(-1);
    if (table) table.cells = 0;
    this.#break(1);
    const { length } = this.writer;
    return () => {
      if (table?.isData) {
        const emptyCells = this.writer.marker;
        this.writer.marker = "";
        if (this.writer.length > length) {
          this.writer.append(` ${emptyCells}|${table.rows++ === 0 ? `\n${"| --- ".repeat(table.cells)}|` : ""}`);
        }
      }
      this.#break(1);
    };
  }

  #cell(): () => void {
    const table = this.#tables.at(-1);
    if (!table?.isData) return this.#block(1);
    table.cells++;
    this.#inCell = true;
    this.writer.space();
    this.writer.marker += "| ";
    return () => (this.#inCell = false);
  }
}
