/** The page's place is in the fragment, so the daemon serves one page, under whatever prefix a proxy gives it. */

import { useEffect, useState } from "preact/hooks";

/** Its parts are ids and fixed words, which need no escaping. */
export const href = (...parts: string[]) => `#/${parts.join("/")}`;

export const goTo = (...parts: string[]) => location.assign(href(...parts));

export const threadHref = ({ agentId, threadId }: { agentId: string; threadId: string }) =>
  href("agents", agentId, "threads", threadId);

export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return hash.split("/").slice(1).filter(Boolean);
}
