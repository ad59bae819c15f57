/** An agent pool of one worker that lives on the timeline, behind the real channel, and can be killed. */

import { type Channel, ChannelClosed, openChannel } from "../../actors/channel.ts";
import { createHost } from "../../actors/host.ts";
import type { ModelPort } from "../../actors/model-port.ts";
import type { PoolOptions } from "../../actors/pool.ts";
import type { Ports } from "../../actors/ports.ts";
import { checkWith, signingKeyIn } from "../../daemon/ed25519.ts";
import { remotePorts } from "../../daemon/remote-ports.ts";
import type { Configs } from "../../daemon/store/configs.ts";
import { createJournal } from "../../daemon/store/journal.ts";
import type { Reader } from "../../daemon/store/store.ts";
import type { MainServices, WorkerCommands, WorkerSetup } from "../../daemon/worker-link.ts";
import type { Random, Timeline } from "./timeline.ts";

interface Needs {
  timeline: Timeline;
  random: Random;
  model: ModelPort;
  configsOver(reader: Reader): Configs;
}

/** Messages are copied and delayed, and stay in order. Closing either end loses those that are on their way. */
function messageChannel({ timeline, random }: Needs) {
  const listeners: ((message: unknown) => void)[] = [];
  let open = true;
  const ends = [0, 1].map((side) => {
    const travelling: unknown[] = [];
    return {
      on: (_event: string, listener: (message: unknown) => void) => (listeners[side] = listener),
      close: () => (open = false),
      postMessage(message: unknown) {
        travelling.push(structuredClone(message));
        timeline.after(random.latency(0.5), () => open && listeners[1 - side](travelling.shift()));
      },
    };
  });
  return { ends: ends as any[], isOpen: () => open };
}

function hostAgents(port: any, setup: WorkerSetup, model: ModelPort, { timeline, configsOver }: Needs): void {
  const commands = {};
  const main = openChannel<MainServices>(port, commands);
  const { store, offerSnapshot, ports: remote } = remotePorts(main);
  const ports: Ports = {
    journal: createJournal(store, configsOver(store)),
    ...remote,
    model,
    clock: {
      now: timeline.now,
      setTimeout: (callback, delayMs) => timeline.after(delayMs, callback),
      clearTimeout: timeline.cancel,
    },
    keys: { check: checkWith(setup.keys), signingKey: () => signingKeyIn(setup.keys) },
    deltas: () => undefined,
  };
  Object.assign(commands, createHost(ports, setup.limits, setup.suspects), { offerSnapshot });
}

export function simulatedPool({ prepare }: PoolOptions<WorkerSetup, WorkerCommands>, needs: Needs) {
  let begin = () => {};
  let worker = new Promise<void>((resolve) => (begin = resolve)).then(() => start());
  let kill: (() => void) | undefined;

  async function start(death?: { cause: unknown }): Promise<Channel<WorkerCommands>> {
    const life = await prepare(0, death);
    const { ends, isOpen } = messageChannel(needs);
    const died = new AbortController();
    const channel = openChannel<WorkerCommands>(ends[0], life.services(died.signal));
    // A dead worker's timers still fire here, so it is kept from the one port that does not cross the channel.
    const model: ModelPort = {
      respond: (...asked) => (isOpen() ? needs.model.respond(...asked) : new Promise(() => {})),
    };
    hostAgents(ends[1], life.setup, model, needs);
    kill = () => {
      kill = undefined;
      worker = channel.close().then(() => start({ cause: "killed" }));
      worker.catch(() => {});
      died.abort();
    };
    life.started(channel);
    return channel;
  }

  async function ask<Result>(_agentId: string, command: (worker: any, again: boolean) => Result): Promise<Result> {
    for (let again = false; ; again = true) {
      try {
        return await command(await worker, again);
      } catch (error) {
        if (!(error instanceof ChannelClosed)) throw error;
      }
    }
  }

  return {
    start: begin,
    ask,
    askAll: (command: (worker: any) => unknown) => ask("", command),
    stop: async () => {},
    kill: () => kill?.(),
  };
}
