import { userInfo } from "node:os";
import type { Scope } from "../../caller.ts";
import type { Link } from "../../console/session-routes.ts";
import { type Cli, examples, type Register, severalValues } from "../cli.ts";
import { findEndpoint } from "../endpoint.ts";
import { Failure } from "../failure.ts";

interface ConsoleOptions {
  name?: string;
  scopes?: Scope[];
  signOutAll?: true;
}

/** On the daemon's own machine no key is needed, and `--url` only says where browsers find it. */
async function connectFor(cli: Cli) {
  const { options, env } = cli;
  if (options.url !== undefined && (options.data !== undefined || !env.WRIT_API_KEY)) {
    if (!/^https?:$/.test(URL.parse(options.url)?.protocol ?? "")) {
      throw new Failure(`${options.url} is not an http or https URL, such as https://writ.example.com.`);
    }
    const local = { cwd: cli.cwd, options: { ...options, url: undefined }, env: { ...env, WRIT_URL: undefined } };
    cli.endpoint = await findEndpoint(local);
  }
  return cli.connect();
}

function baseOf({ options, endpoint }: Cli, { listeningOn }: Link): string {
  const given = options.url ?? (endpoint && "url" in endpoint ? endpoint.url : undefined);
  return (given ?? listeningOn.replace(/\/\/(0\.0\.0\.0|\[::\]):/, "//localhost:")).replace(/\/+$/, "");
}

export const registerConsole: Register = (program, cli) => {
  program
    .command("console")
    .summary("print a one-time link to the web console")
    .description(
      "Prints a link that signs in to the web console, once, within 10 minutes. The session lasts 12 hours, in one " +
        "workspace. For a daemon behind a proxy, give its public address as --url.",
    )
    .option("--name <name>", "who will use it, for the change log and approvals (default: your user name)")
    .option("--scopes <scopes>", "besides read, only these of turns, approve, publish and configure", severalValues)
    .option("--sign-out-all", "end all of the workspace's sessions, and print no link")
    .addHelpText(
      "after",
      examples("writ console", "writ console --url https://writ.example.com --name on-call --scopes approve"),
    )
    .action(async ({ name = userInfo().username, scopes, signOutAll }: ConsoleOptions) => {
      const client = await connectFor(cli);
      if (signOutAll) {
        await client.request("DELETE", "/v1/console/sessions");
        return cli.show({ signedOut: true }, () => cli.print("Every console session has ended."));
      }
      const link = await client.request<Link>("POST", "/v1/console/links", { body: { name, scopes } });
      const url = baseOf(cli, link) + link.path;
      cli.show({ url, expiresAt: link.expiresAt }, () => {
        cli.print(url);
        cli.note("The link works once, within 10 minutes.", "dim");
      });
    });
};
