import assert from "node:assert/strict";
import { test } from "node:test";
import { readableText } from "../../../../daemon/services/web/readable.ts";

const BASE = "https://example.com/docs/page";
const text = async (html: string) => (await readableText(html, BASE)).text;

test("keeps the title, headings, paragraphs and code", async () => {
  const html = `<!doctype html><title> Fish &amp;
    chips </title><h1>Menu</h1><h2></h2><p>One  <b>big</b>
    f<i>is</i>h,<br><s>5</s> 10<sup>2</sup>&nbsp;g<p>Run <code>a &lt; b</code><pre><code>if x:\r\n  y</code></pre>`;
  assert.deepEqual(await readableText(html, BASE), {
    title: "Fish & chips",
    text: "# Menu\n\nOne big fish,\n~~5~~ 10^2 g\n\nRun `a < b`\n\n```\nif x:\n  y\n```",
  });
});

test("writes lists and tables, with end tags left out as HTML allows", async () => {
  assert.equal(await text("<ol start=3><li><p>a<ul><li>b<li>c</ul><li>d</ol>e"), "3. a\n  - b\n  - c\n4. d\n\ne");
  assert.equal(
    await text("<table><tr><th><th>B<th>C<tr><td>x|y<td><p>1<p>2<td></table>after"),
    "| | B | C |\n| --- | --- | --- |\n| x\\|y | 1 2 | |\n\nafter",
  );
  assert.equal(await text("<table role=presentation><tr><td><h1>a</h1><td>b</table>"), "# a\n\nb");
});

test("makes links absolute, and keeps only those that can be followed", async () => {
  assert.equal(
    await text('<a href="../a(1)"> A </a><a href="#top">B</a> <a href="javascript:x()">C</a><a href=/icon></a>'),
    "[A](https://example.com/a%281%29) B C",
  );
  assert.equal(
    await text('<base href="/v2/"><a href=x><img alt=Logo></a>'),
    "[(image: Logo)](https://example.com/v2/x)",
  );
});

test("drops scripts, styles, hidden text and navigation", async () => {
  const html = `<script>"<p>no"</script><style>p{}</style><nav>no</nav><div role=navigation>no</div><!-- no -->
    <svg><title>no</title><path/></svg><p hidden>no<p style="color:red; DISPLAY : none">no<p aria-hidden=true>no</p>
    <article>yes<footer>also</footer></article><footer>no</footer>`;
  assert.deepEqual(await readableText(html, BASE), { text: "yes\n\nalso" });
});

test("reads through absurd nesting and stray end tags", async () => {
  const deep = `${"<div>".repeat(200_000)}deep<script>no</script>${"</b>".repeat(100_000)}${"</div>".repeat(200_000)}`;
  assert.equal(await text(`${deep}<h1>after</h1>`), "deep\n\n# after");
});

test("short links against a long address do not inflate the text", async () => {
  const html = "<a href=x>x</a>".repeat(20_000);
  assert.ok((await readableText(html, `https://example.com/${"a".repeat(1900)}/`)).text.length < 3 * html.length);
});

test("a long page is read in slices, which leave no mark on the text and let other work through", async () => {
  let others = 0;
  let timer = setImmediate(function other() {
    others++;
    timer = setImmediate(other);
  });
  const read = await text('<p class="a">Fish &amp; <a href="/chips">chips</a> 🐟</p>'.repeat(20_000));
  clearImmediate(timer);
  assert.equal(read, Array(20_000).fill("Fish & [chips](https://example.com/chips) 🐟").join("\n\n"));
  assert.ok(others >= 30, `Other work got ${others} turns`);
  await assert.rejects(readableText("x".repeat(100_000), BASE, AbortSignal.abort()), { name: "AbortError" });
});
