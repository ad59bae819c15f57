/** `npm run bench` runs the turn workloads; `npm run bench -- NAME...` runs others, and `-- all` every one. */

import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";

const folder = new URL(".", import.meta.url);
const known = readdirSync(folder)
  .filter((file) => file.endsWith(".ts") && /^export default/m.test(readFileSync(new URL(file, folder), "utf8")))
  .map((file) => file.slice(0, -3));

const asked = process.argv.length > 2 ? process.argv.slice(2) : ["turns"];
const names = asked.includes("all") ? known : asked;
const unknown = names.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose among: all, ${known.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}`);
for (const name of names) {
  console.log(`\n${name}`);
  await (await import(`./${name}.ts`)).default();
}
