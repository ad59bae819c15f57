import { WorkspaceFile } from "../../control/apply.ts";
import type { Control } from "../../control/control.ts";
import { exportWorkspace } from "../../control/export.ts";
import type { Store } from "../../store/store.ts";
import { type Route, route } from "../route.ts";

export function exportRoute({ control, store }: { control: Control; store: Store }): Route {
  return route({
    method: "GET",
    path: "/v1/export",
    summary: "The workspace as a file for /v1/apply, with no secrets",
    access: ["read"],
    reply: WorkspaceFile,
    handle: ({ caller }) =>
      control.consistently(caller.workspaceId, (records) => exportWorkspace(records, store.durable)),
  });
}
