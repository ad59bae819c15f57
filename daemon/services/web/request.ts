/** The one GET that each web tool makes. */

import { OutboundError, type OutboundResponse } from "../../../plugins/toolset.ts";
import { WritError } from "../../errors.ts";
import type { Egress, Route } from "../../gateways/egress/egress.ts";
import type { Limits } from "../../settings.ts";

export interface WebNeeds {
  egress: Egress;
  limits: Limits;
}

interface Get<Result> extends Omit<Route, "maxBodyBytes"> {
  url: string;
  accept: string;
  signal: AbortSignal;
  read(response: OutboundResponse, signal: AbortSignal): Promise<Result>;
}

/** Holds the request and the reading of its answer to a tool's limits. A failure of either is the call's error. */
export async function get<Result>({ egress, limits }: WebNeeds, request: Get<Result>): Promise<Result> {
  const { url, accept, signal: cancel, read, ...route } = request;
  const deadline = AbortSignal.timeout(limits.toolSeconds * 1000);
  const signal = AbortSignal.any([cancel, deadline]);
  try {
    const outbound = { url, method: "GET", headers: { accept }, signal };
    return await read(await egress.send(outbound, { ...route, maxBodyBytes: limits.toolOutputBytes }), signal);
  } catch (error) {
    if (deadline.aborted)
      throw new WritError("unavailable", `There was no whole answer within ${limits.toolSeconds} s`);
    if (cancel.aborted) throw new WritError("unavailable", "The call was cancelled");
    throw error instanceof OutboundError ? new WritError("unavailable", error.message) : error;
  }
}
