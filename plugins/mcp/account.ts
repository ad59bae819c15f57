import { execFile } from "node:child_process";
import { promisify } from "node:util";

export interface Account {
  uid: number;
  gid: number;
  env: { HOME: string; USER: string; LOGNAME: string };
}

/** Finds the OS user that a server is to run as, or says why the daemon cannot become that user safely. */
export async function findAccount(user: string): Promise<Account> {
  const [command, verb] = process.platform === "darwin" ? ["id", "-P"] : ["getent", "passwd"];
  const found = await promisify(execFile)(command, [verb, "--", user]).catch(() => undefined);
  const fields = found?.stdout.trim().split(":") ?? [];
  const [name = user, , uid, gid] = fields;
  if (!uid || !gid) throw new Error(`there is no OS user "${user}"; create it, or change the toolset's user`);
  if (Number(uid) === 0) throw new Error(`the OS user "${user}" is root; name a user without privileges`);
  // Only root is sure to shed its supplementary groups and capabilities when it changes user.
  if (process.geteuid?.() !== 0) {
    throw new Error(
      `only a daemon run by root can start a server as "${user}"; run the server yourself and give its url`,
    );
  }
  return { uid: Number(uid), gid: Number(gid), env: { HOME: fields.at(-2) ?? "/", USER: name, LOGNAME: name } };
}
