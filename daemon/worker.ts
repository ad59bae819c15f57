/** An agent worker: wires the data plane's ports to the main thread, and to a model gateway of its own. */

import { LRUCache } from "lru-cache";
import { type Channel, openChannel } from "../actors/channel.ts";
import { createHost } from "../actors/host.ts";
import type { WorkerTask } from "../actors/pool.ts";
import type { Ports } from "../actors/ports.ts";
import type { VerifiedSnapshot } from "../policy/snapshot.ts";
import { checkWith, signingKeyIn } from "./ed25519.ts";
import type { Credential } from "./gateways/egress/credential.ts";
import { createEgress } from "./gateways/egress/egress.ts";
import { createModelGateway } from "./gateways/model/gateway.ts";
import { remotePorts } from "./remote-ports.ts";
import { readImage } from "./services/artifacts/thread-images.ts";
import { createConfigs } from "./store/configs.ts";
import { createJournal } from "./store/journal.ts";
import type { MainServices, WorkerCommands, WorkerSetup } from "./worker-link.ts";

type Main = Channel<MainServices>;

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
  const { store, delta, offerSnapshot, ports: remote } = remotePorts(main);
  const credentials = modelCredentials(main);
  const egress = createEgress({ allow: setup.egressAllow });
  const watched = new Set(setup.watched);
  let { keys } = setup;

  const ports: Ports = {
    ...remote,
    journal: createJournal(store, createConfigs(store)),
    model: createModelGateway({
      egress,
      credential: credentials.credential,
      readBlob: ({ claims }, sha256) => readImage(store, setup.blobFolder, claims, sha256),
      stallMs: setup.stallMs,
    }),
    clock: { now: Date.now, setTimeout, clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout) },
    keys: { check: (...signed) => checkWith(keys)(...signed), signingKey: () => signingKeyIn(keys) },
    deltas: (threadId, turnId) => {
      let offset = 0;
      return (text) => {
        if (watched.has(threadId)) delta(threadId, turnId, text, offset);
        offset += text.length;
      };
    },
  };

  Object.assign(commands, {
    ...createHost(ports, setup.limits, setup.suspects),
    setKeys: (next) => {
      keys = next;
    },
    setWatched: (threadId, on) => void watched[on ? "add" : "delete"](threadId),
    offerSnapshot,
    forgetCredentials: credentials.forget,
  } satisfies WorkerCommands);
  return new Promise(() => {});
}
