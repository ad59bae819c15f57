/** The frame around every page: navigation, the count of approvals, the theme and signing out. */

import type { ComponentChildren, ComponentType } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { AgentsPage } from "./pages/agents.tsx";
import { ApprovalsPage, useInbox } from "./pages/approvals.tsx";
import { ChangesPage } from "./pages/changes.tsx";
import { FeedsPage } from "./pages/feeds.tsx";
import { OverviewPage } from "./pages/overview.tsx";
import { ConnectionsPage, ModelsPage, ProfilesPage, ToolsetsPage } from "./pages/records.tsx";
import { RolesPage } from "./pages/roles/roles.tsx";
import { href } from "./route.ts";
import { useSession } from "./session.ts";
import { applyTheme, storedTheme, THEMES } from "./theme.ts";
import { Icon, type IconName } from "./ui/icon.tsx";
import { Empty, Notice, Problem } from "./ui/notices.tsx";
import { useAction } from "./use-load.ts";

interface Place {
  id: IconName;
  title: string;
  Page: ComponentType<{ route: string[] }>;
}

const SECTIONS: Record<string, Place[]> = {
  Work: [
    { id: "overview", title: "Overview", Page: OverviewPage },
    { id: "agents", title: "Agents", Page: AgentsPage },
    { id: "approvals", title: "Approvals", Page: ApprovalsPage },
  ],
  Policy: [
    { id: "roles", title: "Roles", Page: RolesPage },
    { id: "profiles", title: "Profiles", Page: ProfilesPage },
    { id: "changes", title: "Change log", Page: ChangesPage },
  ],
  Resources: [
    { id: "toolsets", title: "Toolsets", Page: ToolsetsPage },
    { id: "connections", title: "Connections", Page: ConnectionsPage },
    { id: "models", title: "Models", Page: ModelsPage },
    { id: "feeds", title: "Feeds", Page: FeedsPage },
  ],
};

function Account() {
  const session = useSession();
  const [theme, setTheme] = useState(storedTheme);
  const signOut = useAction(session.signOut);
  useEffect(() => applyTheme(theme), [theme]);
  return (
    <div class="account stack tight">
      <fieldset class="segments" aria-label="Theme">
        {THEMES.map((each) => (
          <button type="button" key={each} aria-pressed={each === theme} onClick={() => setTheme(each)}>
            {each}
          </button>
        ))}
      </fieldset>
      <div class="row spread">
        <span class="muted small clip" title={`${session.name} may ${session.scopes.join(", ")}`}>
          {session.name.replace("console:", "")}
        </span>
        <button type="button" class="quiet" onClick={signOut.run}>
          Sign out
        </button>
      </div>
      <Problem error={signOut.error} />
    </div>
  );
}

function Navigation({ current, waiting }: { current: string; waiting: number }) {
  const { workspace } = useSession();
  const [isOpen, setOpen] = useState(false);
  return (
    <header class="sidebar" data-open={isOpen}>
      <div class="brand">
        <img src="icon.svg" alt="" width={28} height={28} />
        <strong>Writ</strong>
        <span class="badge clip" title="The workspace">
          {workspace}
        </span>
        <button type="button" class="menu" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          Menu {waiting > 0 && <span class="count">{waiting}</span>}
        </button>
      </div>
      <nav aria-label="Pages">
        {Object.entries(SECTIONS).map(([heading, places]) => (
          <div key={heading}>
            <p class="eyebrow">{heading}</p>
            {places.map(({ id, title }) => (
              <a key={id} href={href(id)} aria-current={id === current && "page"} onClick={() => setOpen(false)}>
                <Icon name={id} />
                {title}
                {id === "approvals" && waiting > 0 && <span class="count">{waiting}</span>}
              </a>
            ))}
          </div>
        ))}
      </nav>
      <Account />
    </header>
  );
}

/** A page that fails to draw says so, and leaves the navigation working. */
function Guard({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary();
  return error ? <Problem error={error} retry={retry} /> : children;
}

export function Shell({ route: [current = "overview", ...rest] }: { route: string[] }) {
  const main = useRef<HTMLElement>(null);
  const inbox = useInbox(1);
  const waiting = inbox.value?.count ?? 0;
  const place = Object.values(SECTIONS)
    .flat()
    .find(({ id }) => id === current);
  function focusMain(): void {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  useEffect(focusMain, [current, rest[0]]);
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${place?.title ?? "Not found"} · Writ`;
  }, [place, waiting]);
  return (
    <div class="shell">
      <button type="button" class="skip" onClick={focusMain}>
        Skip to the page
      </button>
      <Navigation current={current} waiting={waiting} />
      <main ref={main} tabIndex={-1} key={current}>
        <Guard>
          {place ? <place.Page route={rest} /> : <Empty title="There is no such page">Pick one from the menu.</Empty>}
        </Guard>
      </main>
      {inbox.error !== undefined && (
        <div class="toast">
          <Notice tone="warn">The daemon is out of reach. What you see may be stale.</Notice>
        </div>
      )}
    </div>
  );
}
