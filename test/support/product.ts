/** The daemon and the command. `npm test` names the build that it has just made, which loads faster than the source. */

const { WRIT_TEST_BUILD: build } = process.env;

export const loadDaemon = (): Promise<typeof import("../../daemon/main.ts")> =>
  build ? import(`${build}/daemon.js`) : import("../../daemon/main.ts");

export const loadCli = (): Promise<typeof import("../../daemon/cli/program.ts")> =>
  build ? import(`${build}/program.js`) : import("../../daemon/cli/program.ts");
