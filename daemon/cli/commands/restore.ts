import { examples, type Register } from "../cli.ts";

export const registerRestore: Register = (program, cli) => {
  program
    .command("restore")
    .summary("unpack a backup into a new data folder")
    .description(
      "Checks a backup and unpacks it, with no daemon. It overwrites nothing. Agents that had unfinished work come " +
        "back held, since that work may have run after the backup.",
    )
    .argument("<file>", "from `writ backup`")
    .addHelpText("after", examples("writ restore writ.backup --data /var/lib/writ"))
    .action(async (file: string) => (await import("../backups.ts")).restoreFrom(cli, file));
};
