/** The ports that an agent worker reaches through the main thread. */

import type { Channel } from "../actors/channel.ts";
import type { ActionPort, AdmissionPort, Ports } from "../actors/ports.ts";
import { toolboxOf } from "../actors/toolbox.ts";
import type { Writer } from "./store/store.ts";
import type { FlatWrites, MainServices } from "./worker-link.ts";

type Main = Channel<MainServices>;

/**
 * The writes of one tick cross as one list, in the place of the first. A value that is replaced within it, as a busy
 * agent's tally is many times over, crosses once.
 */
function remoteStore(main: Main) {
  let gathered: { message: number; writes: FlatWrites; places: Map<string, number> } | undefined;
  const store: Writer = {
    get: (key) => main.call("get", key),
    range: (range) => main.call("range", range),
    flush: () => main.call("flush"),
    hurry: () => main.tell("hurry"),
    stage(staged) {
      if (gathered?.message !== main.messagesSent()) {
        gathered = { message: main.messagesSent(), writes: [], places: new Map() };
        main.tell("stage", gathered.writes);
      }
      const { writes, places } = gathered;
      for (const [key, value] of staged) {
        const place = places.get(key);
        // Observers count keys as they come and go, so nothing replaces a deletion or is replaced by one.
        if (place !== undefined && value !== null && writes[place] !== null) writes[place] = value;
        else places.set(key, writes.push(key, value) - 1);
      }
    },
  };
  /** A delta's place in its stream is after the events staged before it, so no later write may go ahead of it. */
  function delta(...parameters: Parameters<MainServices["delta"]>): void {
    gathered = undefined;
    main.tell("delta", ...parameters);
  }
  return { store, delta };
}

/**
 * A snapshot that comes with its turn's post saves a trip. It is kept only for that tick, since a turn that has to wait
 * must get the configuration as it stands when the turn begins.
 */
function remoteAdmission(main: Main) {
  const offered = new Map<string, string>();
  const admission: AdmissionPort = {
    standing: (address) => main.call("standing", address),
    admit(request) {
      const jws = offered.get(request.turnId);
      return jws === undefined ? main.call("admit", request) : Promise.resolve({ jws });
    },
    passOver: (workspaceId, model) => main.tell("passOver", workspaceId, model),
  };
  function offerSnapshot(turnId: string, jws: string): void {
    if (offered.size === 0) setImmediate(() => offered.clear());
    offered.set(turnId, jws);
  }
  return { admission, offerSnapshot };
}

function remoteActions(main: Main): ActionPort {
  return {
    async run({ claims, config }, action, signal) {
      if (toolboxOf(config).find(action.tool)?.local) return main.call("run", claims, action);
      const abort = () => main.tell("abort", action.callId);
      signal.addEventListener("abort", abort);
      try {
        return await main.call("run", claims, action);
      } finally {
        signal.removeEventListener("abort", abort);
      }
    },
    spill: ({ claims }, callId, text) => main.call("spill", claims, callId, text),
  };
}

export function remotePorts(main: Main) {
  const { admission, offerSnapshot } = remoteAdmission(main);
  const ports = {
    admission,
    action: remoteActions(main),
    evaluate: (expression, data) => main.call("evaluate", expression, data),
    reportBug: (error) => main.tell("reportBug", error),
  } satisfies Partial<Ports>;
  return { ...remoteStore(main), offerSnapshot, ports };
}
