/** An agent worker: wires the data plane's ports to the main thread, and to a model gateway of its own. */

import { LRUCache } from "lru-cache";
import { type Channel, openChannel } from "../actors/channel.ts";
import { createHost } from "../actors/host.ts";
import type { WorkerTask } from "../actors/pool.ts";
import type { ActionPort, Ports } from "../actors/ports.ts";
import { checkWith } from "../policy/jws.ts";
import type { VerifiedSnapshot } from "../policy/snapshot.ts";
import type { Credential } from "./gateways/egress/credential.ts";
import { createEgress } from "./gateways/egress/egress.ts";
import { createModelGateway } from "./gateways/model/gateway.ts";
import { readImage } from "./services/artifacts/thread-images.ts";
import { createConfigs } from "./store/configs.ts";
import { createJournal } from "./store/journal.ts";
import type { Writer } from "./store/store.ts";
import type { MainServices, WorkerCommands, WorkerSetup } from "./worker-link.ts";

type Main = Channel<MainServices>;

function remoteStore(main: Main): Writer {
  return {
    get: (key) => main.call("get", key),
    range: (range) => main.call("range", range),
    stage: (writes) => main.tell("stage", writes),
    flush: () => main.call("flush"),
    hurry: () => main.tell("hurry"),
  };
}

function remoteActions(main: Main): ActionPort {
  return {
    async run({ claims }, action, signal) {
      if (action.local) return main.call("run", claims, action);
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

const bearerToken = ({ headers }: Credential) => headers.authorization?.match(/^Bearer (.+)/)?.[1];

/** Models' credentials are kept here until they change, which saves a trip to the main thread on every call. */
function modelCredentials(main: Main) {
  const cache = new LRUCache<string, ReturnType<MainServices["credential"]>>({ max: 10_000 });
  async function credential({ claims, config }: VerifiedSnapshot, refused?: Credential) {
    const name = config.model?.connection;
    if (name === undefined) return undefined;
    const key = `${config.identity.id}/${name}`;
    const known = await cache.get(key)?.catch(() => undefined);
    const refusedToken = refused && bearerToken(refused);
    if (known && known.renewAtMs > Date.now() && refusedToken === undefined) return known.credential;
    const wanted = { workspaceId: claims.workspaceId, name, identityId: config.identity.id };
    const opening = main.call("credential", wanted, refusedToken);
    cache.set(key, opening);
    return (await opening).credential;
  }
  return { credential, forget: () => cache.clear() };
}

export default function hostAgents({ port, setup }: WorkerTask<WorkerSetup>): Promise<never> {
  const commands = {} as WorkerCommands;
  const main = openChannel<MainServices>(port, commands);
  const store = remoteStore(main);
  const credentials = modelCredentials(main);
  const egress = createEgress({ allow: setup.egressAllow });
  const watched = new Set(setup.watched);
  let { keys } = setup;

  const ports: Ports = {
    journal: createJournal(store, createConfigs(store)),
    admission: {
      standing: (address) => main.call("standing", address),
      admit: (request) => main.call("admit", request),
      passOver: (workspaceId, model) => main.tell("passOver", workspaceId, model),
    },
    model: createModelGateway({
      egress,
      credential: credentials.credential,
      readBlob: ({ claims }, sha256) => readImage(store, setup.blobFolder, claims, sha256),
      stallMs: setup.stallMs,
    }),
    action: remoteActions(main),
    evaluate: (expression, data) => main.call("evaluate", expression, data),
    clock: { now: Date.now, setTimeout, clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout) },
    keys: { check: (...signed) => checkWith(keys.publicKeys)(...signed), signingKey: () => keys.signingKey },
    deltas: (threadId, turnId) => {
      let offset = 0;
      return (text) => {
        if (watched.has(threadId)) main.tell("delta", threadId, turnId, text, offset);
        offset += text.length;
      };
    },
    reportBug: (error) => main.tell("reportBug", error),
  };

  Object.assign(commands, {
    ...createHost(ports, setup.limits, setup.suspects),
    setKeys: (next) => {
      keys = next;
    },
    setWatched: (threadId, on) => void watched[on ? "add" : "delete"](threadId),
    forgetCredentials: credentials.forget,
  } satisfies WorkerCommands);
  return new Promise(() => {});
}
