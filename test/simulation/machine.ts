/** The machine under the daemon: it brings on faults, and starts the daemon again after each. */

import { WritError } from "../../daemon/errors.ts";
import { boot, type SimulatedDaemon, type Surroundings } from "./daemon.ts";
import { type CommitPoint, openDisk, type Platter } from "./disk.ts";

export const FAULTS = ["crash", "kill worker", "fill disk", "drain"] as const;
export type Fault = (typeof FAULTS)[number];

/** What a client gets when the daemon dies before it answers. */
export const NO_ANSWER = new WritError("unavailable", "The connection was lost.");

interface Needs extends Omit<Surroundings, "disk"> {
  platter: Platter;
  /** Asked when a change is staged, and on both sides of the write of its batch. */
  faultAtCommit(): Fault | undefined;
  note(fault: Fault): void;
}

export function startMachine({ platter, faultAtCommit, note, ...surroundings }: Needs) {
  const { timeline, random } = surroundings;
  const unanswered = new Set<(error: unknown) => void>();
  let daemon: SimulatedDaemon | undefined;
  let state: "up" | "full" | "draining" | "down" = "down";
  let lives = 0;

  const reach: CommitPoint = () => {
    const fault = faultAtCommit();
    if (fault) inflict(fault);
    return ({ up: "go on", draining: "go on", full: "full", down: "crashed" } as const)[state];
  };

  function onStage(): void {
    const fault = faultAtCommit();
    if (fault) timeline.after(0, () => inflict(fault));
  }

  function start(): void {
    state = "up";
    const life = lives;
    const disk = openDisk(platter, timeline, random, reach);
    void boot({ ...surroundings, disk, onStage }).then((booted) => life === lives && (daemon = booted));
  }

  function crash(): void {
    [daemon, state] = [undefined, "down"];
    lives++;
    timeline.dropDaemonTimers();
    for (const fail of unanswered) fail(NO_ANSWER);
    timeline.after(random.latency(200), start, "world");
  }

  function inflict(fault: Fault): void {
    if (state === "down" || (state !== "up" && fault !== "crash")) return;
    note(fault);
    const life = lives;
    const crashSoon = () => timeline.after(random.latency(50), () => life === lives && crash());
    if (fault === "crash") crash();
    if (fault === "kill worker") daemon?.killWorker();
    if (fault === "fill disk") {
      // A real daemon stops its workers at once. Here they run on, to show that nothing depends on that.
      state = "full";
      crashSoon();
    }
    if (fault === "drain" && daemon) {
      state = "draining";
      void daemon.drain().then(crashSoon);
    }
  }

  timeline.after(0, start, "world");
  return {
    inflict,
    /** Once the disk has failed, so does whatever needs it. */
    excuses: (error: any) => state === "full" && /cannot be written/.test(error?.message),
    /** Waits for a daemon that is serving, and gives its answer, or else `NO_ANSWER`. */
    async request<Answer>(ask: (daemon: SimulatedDaemon) => Promise<Answer>): Promise<Answer> {
      while (daemon === undefined || state === "draining") await timeline.sleep(20, "world");
      const asked = ask(daemon);
      return new Promise((resolve, reject) => {
        unanswered.add(reject);
        void asked.then(resolve, reject).finally(() => unanswered.delete(reject));
      });
    },
  };
}
export type Machine = ReturnType<typeof startMachine>;
