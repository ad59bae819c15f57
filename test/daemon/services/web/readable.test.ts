import assert from "node:assert/strict";
import { test } from "node:test";
import { readableText } from "../../../../daemon/services/web/readable.ts";

const BASE = "https://example.com/docs/page";
const text = (html: string) => readableText(html, BASE).text;

test("keeps the title, headings, paragraphs and code", () => {
  const html = `<!doctype html><title> Fish &amp;
    chips </title><h1>Menu</h1><h2></h2><p>One  <b>big</b>
    f<i>is</i>h,<br><s>5</s> 10<sup>2</sup>&nbsp;g<p>Run <code>a &lt; b</code><pre><code>if x:\r\n  y</code></pre>`;
  assert.deepEqual(readableText(html, BASE), {
    title: "Fish & chips",
    text: "# Menu\n\nOne big fish,\n~~5~~ 10^2 g\n\nRun `a < b`\n\n```\nif x:\n  y\n```",
  });
});

test("writes lists and tables, with end tags left out as HTML allows", () => {
  assert.equal(text("<ol start=3><li><p>a<ul><li>b<li>c</ul><li>d</ol>e"), "3. a\n  - b\n  - c\n4. d\n\ne");
  assert.equal(
    text("<table><tr><th><th>B<th>C<tr><td>x|y<td><p>1<p>2<td></table>after"),
    "| | B | C |\n| --- | --- | --- |\n| x\\|y | 1 2 | |\n\nafter",
  );
  assert.equal(text("<table role=presentation><tr><td><h1>a</h1><td>b</table>"), "# a\n\nb");
});

test("makes links absolute, and keeps only those that can be followed", () => {
  assert.equal(
    text('<a href="../a(1)"> A </a><a href="#top">B</a> <a href="javascript:x()">C</a><a href=/icon></a>'),
    "[A](https://example.com/a%281%29) B C",
  );
  assert.equal(text('<base href="/v2/"><a href=x><img alt=Logo></a>'), "[(image: Logo)](https://example.com/v2/x)");
});

test("drops scripts, styles, hidden text and navigation", () => {
  const html = `<script>"<p>no"</script><style>p{}</style><nav>no</nav><div role=navigation>no</div><!-- no -->
    <svg><title>no</title><path/></svg><p hidden>no<p style="color:red; DISPLAY : none">no<p aria-hidden=true>no</p>
    <article>yes<footer>also</footer></article><footer>no</footer>`;
  assert.deepEqual(readableText(html, BASE), { text: "yes\n\nalso" });
});

test("reads through absurd nesting and stray end tags", () => {
  const deep = `${"<div>".repeat(200_000)}deep<script>no</script>${"</b>".repeat(100_000)}${"</div>".repeat(200_000)}`;
  assert.equal(text(`${deep}<h1>after</h1>`), "deep\n\n# after");
});

test("short links against a long address do not inflate the text", () => {
  const html = "<a href=x>x</a>".repeat(20_000);
  assert.ok(readableText(html, `https://example.com/${"a".repeat(1900)}/`).text.length < 3 * html.length);
});
