/** Signs in, and shows either the console or the way to get a link. */

import { useEffect, useRef, useState } from "preact/hooks";
import { href, useRoute } from "./route.ts";
import { type OpenSession, openSession, SessionContext, signIn, storedToken } from "./session.ts";
import { Shell } from "./shell.tsx";
import { Command, describeError, Notice } from "./ui/notices.tsx";

type State = { session: OpenSession } | { reason?: string } | undefined;

function SignedOut({ reason }: { reason?: string }) {
  return (
    <main class="signed-out">
      <div class="card padded stack">
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Writ</h1>
        {reason && <Notice tone="warn">{reason}</Notice>}
        <p class="muted">Run this where the daemon runs, and open the link that it prints.</p>
        <Command>writ console</Command>
        {storedToken() && (
          <button type="button" onClick={() => location.reload()}>
            Go on with the last session
          </button>
        )}
      </div>
    </main>
  );
}

export function App() {
  const route = useRoute();
  const linkToken = route[0] === "sign-in" ? route[1] : undefined;
  const [state, setState] = useState<State>();

  async function start(): Promise<void> {
    setState(undefined);
    // The link leaves the address bar and the history before it is used.
    if (linkToken) location.replace(href());
    const token = linkToken ? await signIn(linkToken) : storedToken();
    setState(token ? { session: await openSession(token, (reason) => setState({ reason })) } : {});
  }
  const hasStarted = useRef(false);
  useEffect(() => {
    if (hasStarted.current && linkToken === undefined) return;
    hasStarted.current = true;
    start().catch((error: unknown) => setState({ reason: describeError(error) }));
  }, [linkToken]);

  if (state === undefined) return null;
  if (!("session" in state)) return <SignedOut reason={state.reason} />;
  return (
    <SessionContext.Provider value={state.session}>
      <Shell route={route} />
    </SessionContext.Provider>
  );
}
