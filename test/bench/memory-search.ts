import assert from "node:assert/strict";
import { load, median, percentile, report, timeMs, withDaemon } from "./harness.ts";

const MEMORIES = 100_000;
const VOCABULARY = 30_000;

/** Words are as unevenly common as in real text. */
const word = () => `w${Math.floor(VOCABULARY ** Math.random())}`;
const words = (count: number) => Array.from({ length: count }, word).join(" ");

export default () =>
  withDaemon({}, async (daemon) => {
    const { path } = await daemon.admin.agent();
    const write = (index: number) => daemon.admin.put(`${path}/memory/note/${index}`, { value: words(20) });
    const search = async (query: string) =>
      (await daemon.admin.get(`${path}/memory-search?query=${encodeURIComponent(query)}`)).data;

    report("writes, 64 at once", (await load({ count: MEMORIES, atOnce: 64 }, write)).perSecond, "a second");
    report("the first search, which builds the index", await timeMs(() => search("note")), "ms");
    assert.equal((await search(`note ${MEMORIES - 1}`))[0].key, `note/${MEMORIES - 1}`);

    const queries = { "four words": () => words(4), "the eight commonest words": () => "note w1 w2 w3 w4 w5 w6 w7" };
    for (const [name, query] of Object.entries(queries)) {
      const latenciesMs: number[] = [];
      for (let index = 0; index < 200; index++) {
        await write(index);
        latenciesMs.push(await timeMs(() => search(query())));
      }
      report(`100,000 memories, ${name}, median`, median(latenciesMs), "ms", { atMost: 50 });
      report(`100,000 memories, ${name}, p99`, percentile(latenciesMs, 0.99), "ms", { atMost: 50 });
    }
  });
