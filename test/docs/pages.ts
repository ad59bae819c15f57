import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "../..");

export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : [])),
];

export const readPage = (page: string) => readFileSync(join(ROOT, page), "utf8");

export const allBlocksIn = (page: string) =>
  [...readPage(page).matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, language, text]) => ({ language, text }));

export const blocksIn = (page: string, wanted: string): string[] =>
  allBlocksIn(page).flatMap(({ language, text }) => (language === wanted ? [text] : []));

/** The cells of the first table under a heading, with no backticks and no head. */
export function tableUnder(page: string, heading: string): string[][] {
  const [table] = /(^\|.*\n)+/m.exec(readPage(page).split(`# ${heading}\n`)[1])!;
  const rows = table.replaceAll("`", "").trim().split("\n").slice(2);
  return rows.map((row) => row.slice(2, -2).split(" | "));
}
