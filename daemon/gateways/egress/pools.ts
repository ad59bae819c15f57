import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import type { Dispatcher } from "undici";
import { isPublicAddress } from "./address.ts";
import { OutboundRefusal } from "./refusal.ts";

/** The pools share no socket, so one that was opened to a private address never serves an untrusted request. */
export interface Pools {
  trusted: Dispatcher;
  publicOnly: Dispatcher;
}

function notPublic(host: string): OutboundRefusal {
  const remedy = "the operator can list it under egress.allow in the config";
  return new OutboundRefusal(`${host} is a private or reserved address; ${remedy}`, false);
}

/** The socket connects to what this returns, so a name cannot change its address after the check. */
const lookupPublic: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, { ...options, all: true }, (error, found) => {
    if (error) return callback(error, []);
    const addresses = found.filter(({ address }) => isPublicAddress(address));
    callback(addresses.length === 0 ? notPublic(hostname) : null, addresses);
  });
};

export async function createPools(): Promise<Pools> {
  const { Agent, buildConnector } = await import("undici");
  const connect = buildConnector({ lookup: lookupPublic, autoSelectFamily: true });
  const publicOnly = new Agent({
    connect(options, callback) {
      // An address that is written out is never looked up.
      if (isIP(options.hostname) === 0 || isPublicAddress(options.hostname)) connect(options, callback);
      else queueMicrotask(() => callback(notPublic(options.hostname), null));
    },
  });
  return { trusted: new Agent(), publicOnly };
}
