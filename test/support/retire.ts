import type { Server } from "node:http";

/**
 * Ends a server's work, but keeps its port for as long as the process lives. The daemon outlives the test and may
 * still retry there, and a freed port could by then be another test's.
 */
export function retire(server: Server): void {
  server.unref().on("connection", (socket) => socket.destroy());
  server.closeAllConnections();
}
