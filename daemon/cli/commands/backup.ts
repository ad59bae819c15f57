import { examples, type Register } from "../cli.ts";

export const registerBackup: Register = (program, cli) => {
  program
    .command("backup")
    .summary("save the running daemon's data, artifacts and keys in one file")
    .description("Saves every workspace as of one moment. The file holds the keys, so only its owner may read it.")
    .argument("<file>", "where; it must not exist yet")
    .addHelpText("after", examples("writ backup writ-$(date +%F).backup"))
    .action(async (file: string) => (await import("../backups.ts")).backUp(cli, file));
};
