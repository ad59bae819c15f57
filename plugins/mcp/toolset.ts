import { messageOf } from "../acceptable.ts";
import type { Link, Toolset } from "../toolset.ts";
import type { Source } from "./connect.ts";
import { type Opener, SessionPool } from "./pool.ts";
import type { Session } from "./session.ts";
import { unlessAborted } from "./unless-aborted.ts";

const LIMITS = { maxSessions: 32, idleMs: 15 * 60_000 };
/** Servers announce a change for each tool that they add, so announcements this close together count as one. */
const GATHER_CHANGES_MS = 50;

/** The tools of an MCP server. Nothing is loaded, started or reached until the first `list` or `call`. */
export function createMcpToolset(
  source: Source,
  options: { trustAnnotations: boolean; timeoutMs: number; onListChanged: () => void },
): Toolset {
  const pool = new SessionPool(LIMITS);
  let sessions: Promise<typeof import("./session.ts")> | undefined;
  let gathering: NodeJS.Timeout | undefined;
  let closed = false;

  function onListChanged(): void {
    gathering ??= setTimeout(() => {
      gathering = undefined;
      if (!closed) options.onListChanged();
    }, GATHER_CHANGES_MS);
  }

  async function withSession<T>(
    link: Link,
    signal: AbortSignal | undefined,
    work: (session: Session, isNew: boolean) => Promise<T>,
  ): Promise<T> {
    const { openSession, SessionExpired } = await unlessAborted((sessions ??= import("./session.ts")), signal);
    const open: Opener = (hooks) => openSession(source, { ...hooks, timeoutMs: options.timeoutMs, onListChanged });
    const attempt = () =>
      pool.use(link, open, async (session, isNew) => {
        await unlessAborted(session.ready, signal);
        return work(session, isNew);
      });
    return attempt().catch((error) => {
      if (error instanceof SessionExpired) return attempt();
      throw error;
    });
  }

  return {
    async list(link) {
      const listed = await withSession(link, undefined, (session) => session.list());
      const { describeTools } = await import("./describe.ts");
      return describeTools(listed, options.trustAnnotations, (level, message) => link.log(level, message));
    },
    call(tool, input, context) {
      return withSession(context.link, context.signal, (session, isNew) => {
        // Nobody was listening before this session, so the stored list may be out of date.
        if (isNew) onListChanged();
        return session.call(tool, input, context);
        // A session reports all that follows sending as an outcome, so whatever is thrown came before it.
      }).catch((error) => ({ status: "error", message: messageOf(error) }));
    },
    release: (link) => pool.release(link),
    close() {
      closed = true;
      return pool.close();
    },
  };
}
