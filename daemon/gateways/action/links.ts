/** Binds a toolset to the hosts that it may reach and to the credential of one connection. */

import type { Logger } from "pino";
import type { Link } from "../../../plugins/toolset.ts";
import type { Connection } from "../../control/kinds/connections.ts";
import type { Credentials } from "../credentials.ts";
import { redactorOf } from "../egress/credential.ts";
import type { Route } from "../egress/egress.ts";
import type { Redactor } from "../egress/redact.ts";

export interface LinkPlan extends Omit<Route, "credential"> {
  workspaceId: string;
  /** For the log. */
  toolset: string;
  connection: Connection | undefined;
}

export const hostOf = (url: string | undefined): string[] => (url === undefined ? [] : [new URL(url).host]);

export async function openLink(
  plan: LinkPlan,
  credentials: Credentials,
  log: Logger,
): Promise<Link & { redactor: Redactor }> {
  const { workspaceId, toolset, connection, ...route } = plan;
  const opened = connection && (await credentials.open(workspaceId, connection));
  const redactor = redactorOf(opened?.credential);
  return {
    key: connection?.id ?? "",
    revision: connection?.version ?? 0,
    env: opened?.env ?? {},
    send: (request) => credentials.send(workspaceId, connection, request, route),
    log: (level, message) => log[level]({ workspaceId, toolset }, redactor.text(message)),
    redactor,
  };
}
