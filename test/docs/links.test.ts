import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { PAGES, ROOT, readPage } from "./pages.ts";

const proseOf = (page: string) => readPage(page).replace(/^```.*?^```/gms, "");

/** As GitHub makes them. */
const anchorsIn = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const links = PAGES.flatMap((page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path === "" ? page : join(dirname(page), path),
    anchor,
  })),
);

test("every link in the manual leads to a file, and to a heading in it", () => {
  const broken = links.filter(
    ({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsIn(target).includes(anchor)),
  );
  assert.deepEqual(broken, []);
});

test("the README links to every page", () => {
  const linked = links.filter(({ page }) => page === "README.md").map(({ target }) => target);
  assert.deepEqual(
    PAGES.filter((page) => !linked.includes(page)),
    ["README.md"],
  );
});
