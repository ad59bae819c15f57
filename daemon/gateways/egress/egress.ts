/** The one way out of the daemon for HTTP. */

import { OutboundError, type OutboundRequest, type OutboundResponse } from "../../../plugins/toolset.ts";
import { messageOf } from "../../errors.ts";
import { type Credential, pathWithQuery, redactorOf } from "./credential.ts";
import { type Answer, exchange } from "./exchange.ts";
import { firstHop, type Hop, nextHop, withHeaders } from "./hop.ts";
import { matchesHost } from "./hosts.ts";
import { createPools, type Pools } from "./pools.ts";
import { OutboundRefusal } from "./refusal.ts";

export interface Route {
  /** If given, all that may be reached, on every hop. `*.example.com` lists subdomains. */
  hosts?: readonly string[];
  /** Hosts that the operator named, which may be private ones. */
  trustedHosts?: readonly string[];
  credential?: Credential;
  /** Counted after decompression. The body gives this much, and then throws. */
  maxBodyBytes: number;
  /** The longest silence, give or take a second. It is five minutes by default, and 0 means no limit. */
  stallMs?: number;
  /** Sees each redirect before it is followed. A reason refuses it. */
  checkRedirect?: (url: string) => Promise<string | undefined> | string | undefined;
}

export interface Egress {
  /** Throws `OutboundError`, as does the response's body. It never repeats a request. */
  send(request: OutboundRequest, route: Route): Promise<OutboundResponse>;
  /** Ends every request in flight. */
  close(): Promise<void>;
}

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

function checkListed({ hosts }: Route, url: URL): void {
  if (hosts === undefined || matchesHost(hosts, url)) return;
  throw new OutboundRefusal(
    `${url.host} is not among the hosts that may be reached: ${hosts.join(", ") || "none"}`,
    false,
  );
}

function finalError(error: unknown, route: Route, redirected: boolean): OutboundError {
  const cause = redactorOf(route.credential).text(messageOf(error));
  const sent = redirected || (error instanceof OutboundError && error.sent);
  const Failure = error instanceof OutboundRefusal ? OutboundRefusal : OutboundError;
  return new Failure(redirected ? `After a redirect: ${cause}` : cause, sent);
}

export function createEgress({ allow }: { allow: readonly string[] }): Egress {
  let loading: Promise<Pools> | undefined;
  let closed = false;

  function sendHop(pools: Pools, hop: Hop, route: Route, signal: AbortSignal | undefined): Promise<Answer> {
    const { url, credential } = hop;
    const trusted =
      (route.trustedHosts !== undefined && matchesHost(route.trustedHosts, url)) || matchesHost(allow, url);
    const options = {
      origin: url.origin,
      path: pathWithQuery(url, credential?.query ?? {}),
      method: hop.method,
      headers: credential === undefined ? hop.headers : withHeaders(hop.headers, credential.headers),
      body: hop.body,
      idempotent: false,
      headersTimeout: route.stallMs,
      bodyTimeout: route.stallMs,
    };
    const settings = {
      host: url.host,
      maxBodyBytes: route.maxBodyBytes,
      redactor: redactorOf(route.credential),
      signal,
    };
    return exchange(trusted ? pools.trusted : pools.publicOnly, options, settings);
  }

  async function send(request: OutboundRequest, route: Route): Promise<OutboundResponse> {
    let redirects = 0;
    try {
      if (closed) throw new OutboundError("The daemon is stopping", false);
      loading ??= createPools();
      const pools = await loading;
      let hop = firstHop(request, route.credential);
      checkListed(route, hop.url);
      while (true) {
        const { status, headers, body } = await sendHop(pools, hop, route, request.signal);
        // The location has had its secrets removed, so a redirect cannot hand one to another host.
        const location = REDIRECT_STATUSES.has(status) ? headers.location : undefined;
        if (location === undefined)
          return { url: redactorOf(route.credential).text(hop.url.href), status, headers, body };
        await body.return();
        if (++redirects > MAX_REDIRECTS)
          throw new OutboundRefusal(`There were more than ${MAX_REDIRECTS} of them`, true);
        hop = nextHop(hop, status, location);
        checkListed(route, hop.url);
        const reason = await route.checkRedirect?.(hop.url.href);
        if (reason !== undefined) throw new OutboundRefusal(`${hop.url.href} was refused: ${reason}`, true);
      }
    } catch (error) {
      throw finalError(error, route, redirects > 0);
    }
  }

  async function close(): Promise<void> {
    closed = true;
    const pools = await loading;
    await Promise.all([pools?.trusted.destroy(), pools?.publicOnly.destroy()]);
  }

  return { send, close };
}
