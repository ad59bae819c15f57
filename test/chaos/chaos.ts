/** `npm run chaos`, or `npm run chaos -- 20` for fewer kills. */

import { runStorm } from "./storm.ts";

const kills = Number(process.argv[2] ?? 200);
if (!Number.isInteger(kills) || kills < 1) {
  console.error("Give the number of kills, as in: npm run chaos -- 20");
  process.exit(2);
}

const { killed, work, faults } = await runStorm(kills, (count) => count % 20 || console.error(`${count} of ${kills}`));

const show = (name: string, count: number) => console.log(`${name.padEnd(26)}${String(count).padStart(6)}`);
show("daemons killed", killed.daemons);
show("workers killed", killed.workers);
for (const [name, count] of Object.entries(work)) show(name, count);
console.log();
for (const [name, found] of Object.entries(faults)) {
  show(name, found.length);
  for (const line of found.slice(0, 5)) console.log(`  ${line.slice(0, 500)}`);
  if (found.length > 0) process.exitCode = 1;
}
