/** Runs one MCP call as a turn, and holds the request for as long as is useful. */

import type { ServerResponse } from "node:http";
import type { CallToolResult } from "@modelcontextprotocol/server";
import type { Result } from "../../../actors/call-result.ts";
import { CALLER, FINDER } from "../../../actors/finder.ts";
import type { Turn } from "../../../actors/records.ts";
import { toolboxOf } from "../../../actors/toolbox.ts";
import { hasEnded } from "../../../actors/turn-status.ts";
import { shortName, toolIdFor } from "../../../policy/tool-names.ts";
import type { AgentCall } from "../../api/route.ts";
import type { Caller } from "../../caller.ts";
import { notFound, WritError } from "../../errors.ts";
import type { Services } from "../services.ts";
import { isSettled, type OnGone } from "../turns/follow.ts";
import type { TurnAddress } from "../turns/history.ts";
import type { Claim, Claims } from "./claims.ts";
import { asRepeat, refusal, resultOf } from "./result.ts";
import type { CallParams } from "./server.ts";

/** One HTTP request from an MCP client. */
export interface Exchange extends AgentCall {
  caller: Caller;
  response: ServerResponse;
  /** The client has cancelled the request, or its connection closed before the whole reply had left. */
  hasLeft: boolean;
  onLeft: OnGone;
}

export function createCalls(services: Services, claims: Claims) {
  const { admission, attachments, follower, history, limits, log } = services;

  async function configOf({ address, agent }: Exchange) {
    const config = await admission.preview(address.workspaceId, address.agentId);
    if (config === undefined) throw notFound("agent", agent.name);
    return config;
  }

  /** A tool that is running is waited for, since it has a time limit of its own. A wait may take days. */
  async function outcome(address: TurnAddress, exchange: Exchange): Promise<Turn> {
    let turn = await follower.follow(address, isSettled, exchange.onLeft);
    if (turn.status !== "waiting") return turn;
    let timer: NodeJS.Timeout | undefined;
    turn = await follower
      .follow(address, hasEnded, (giveUp) => {
        timer = setTimeout(giveUp, limits.mcpWaitSeconds * 1000);
        exchange.onLeft(giveUp);
      })
      .finally(() => clearTimeout(timer));
    return turn.status === "running" ? follower.follow(address, isSettled, exchange.onLeft) : turn;
  }

  async function callResult(address: TurnAddress, turn: Turn): Promise<Result | undefined> {
    if (turn.status === "completed") return turn.result as Result;
    if (!hasEnded(turn)) return undefined;
    return (await history.events(address)).find((event) => event.type === "tool.returned")?.data;
  }

  /** A result counts as collected only once it has left whole, for a client that was still listening. */
  function releaseAfterReply(claim: Claim, exchange: Exchange, isFinal: boolean): void {
    const release = () =>
      void claim.release(isFinal && !exchange.hasLeft).catch((err: unknown) => {
        if (!(err instanceof WritError)) log.warn({ err }, "An MCP call could not be released");
      });
    if (exchange.hasLeft) release();
    else exchange.response.once("close", release);
  }

  async function run(exchange: Exchange, { name, arguments: input = {} }: CallParams): Promise<CallToolResult> {
    const { caller, agent, address } = exchange;
    const found = toolboxOf(await configOf(exchange)).find(name);
    if (found === FINDER || found === CALLER) return refusal("denied", `There is no tool named ${shortName(found.id)}`);
    const tool = found?.id ?? toolIdFor(name.slice(0, 256));
    const effect = found?.effect ?? "write";
    const claim = await claims.claim({ caller, agent, address, tool, input, effect, hasLeft: () => exchange.hasLeft });
    let isFinal = false;
    try {
      const turn = await outcome(claim.turn, exchange);
      const readImage = async (sha256: string) => (await attachments.read(claim.turn, sha256))?.toString("base64");
      const result = await resultOf(turn, await callResult(claim.turn, turn), readImage);
      isFinal = hasEnded(turn);
      return isFinal && claim.isRepeat ? asRepeat(result, turn) : result;
    } finally {
      releaseAfterReply(claim, exchange, isFinal);
    }
  }

  return {
    configOf,
    /** A refusal is a result too, so that the client's model reads why. */
    call: (exchange: Exchange, params: CallParams): Promise<CallToolResult> =>
      run(exchange, params).catch((error: unknown) => {
        if (error instanceof WritError) return refusal(error.code, error.message);
        log.error({ err: error }, "An MCP call met a fault");
        return refusal("internal", "Writ met a fault of its own. The same input picks the call up, if it began.");
      }),
  };
}
export type Calls = ReturnType<typeof createCalls>;
