import { LRUCache } from "lru-cache";
import { messageOf } from "../acceptable.ts";
import type { Link } from "../toolset.ts";
import type { ConnectOptions } from "./connect.ts";
import type { Session } from "./session.ts";

export type Opener = (hooks: Pick<ConnectOptions, "link" | "onLost">) => Session;

interface Slot {
  link: Link;
  readonly session: Session;
  users: number;
  idleTimer?: NodeJS.Timeout;
}

const FIRST_PAUSE_MS = 500;
const MAX_PAUSE_MS = 30_000;
/** Failures further apart than this are unrelated. */
const FORGET_FAILURE_MS = 2 * MAX_PAUSE_MS;

/** One toolset's sessions: one for each connection, opened on demand. */
export class SessionPool {
  readonly #limits: { maxSessions: number; idleMs: number };
  /** The sessions that take new calls, the least recently used first. */
  readonly #current = new Map<string, Slot>();
  /** Also holds the sessions that are finishing their calls, or closing. */
  readonly #alive = new Map<Slot, Promise<void> | undefined>();
  readonly #failures = new LRUCache<string, { count: number; at: number; pauseMs: number; reason: string }>({
    max: 1024,
  });
  /** By key, the last revision released. A call that took its link just before then may still open a session. */
  readonly #released = new LRUCache<string, number>({ max: 1024 });
  #closed = false;

  constructor(limits: { maxSessions: number; idleMs: number }) {
    this.#limits = limits;
  }

  /** Lends the link's session, which may still be connecting. `isNew` says that it was opened for this work. */
  async use<T>(link: Link, open: Opener, work: (session: Session, isNew: boolean) => Promise<T>): Promise<T> {
    if (this.#closed) throw new Error("the toolset is closed");
    const existing = this.#current.get(link.key);
    if (existing && existing.link.revision !== link.revision) this.#retire(existing);
    const slot = this.#current.get(link.key) ?? this.#open(link, open);
    this.#current.delete(link.key);
    this.#current.set(link.key, slot);
    clearTimeout(slot.idleTimer);
    slot.link = link;
    slot.users++;
    try {
      return await work(slot.session, slot !== existing);
    } finally {
      slot.users--;
      if (this.#current.get(link.key) !== slot || this.#isReleased(link)) this.#retire(slot);
      else if (slot.users === 0) slot.idleTimer = setTimeout(() => this.#retire(slot), this.#limits.idleMs).unref();
    }
  }

  release({ key, revision }: Pick<Link, "key" | "revision">): void {
    this.#released.set(key, revision);
    const slot = this.#current.get(key);
    if (slot && this.#isReleased(slot.link)) this.#retire(slot);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#current.clear();
    await Promise.all([...this.#alive.keys()].map((slot) => this.#stop(slot)));
  }

  #isReleased({ key, revision }: Link): boolean {
    return revision <= (this.#released.get(key) ?? -1);
  }

  #open(link: Link, open: Opener): Slot {
    const failure = this.#failures.get(failureKey(link));
    const waitMs = failure ? failure.at + failure.pauseMs - Date.now() : 0;
    if (failure && waitMs > 0) throw new Error(`${failure.reason}; try again in ${Math.ceil(waitMs / 1000)} s`);
    if (this.#current.size >= this.#limits.maxSessions) {
      const idle = [...this.#current.values()].find((slot) => slot.users === 0);
      if (!idle) throw new Error(`all ${this.#limits.maxSessions} sessions of this toolset are busy; try again soon`);
      this.#retire(idle);
    }
    const onLost = (crash?: string) => (crash ? this.#fail(slot, crash, 0) : this.#retire(slot));
    const state = { link, users: 0 };
    const slot: Slot = Object.assign(state, { session: open({ link: () => state.link, onLost }) });
    slot.session.ready.catch((error) => this.#fail(slot, messageOf(error), FIRST_PAUSE_MS));
    this.#alive.set(slot, undefined);
    return slot;
  }

  /** A server that had been working is restarted at once the first time. Each further failure doubles the pause. */
  #fail(slot: Slot, reason: string, firstPauseMs: number): void {
    if (this.#current.get(slot.link.key) !== slot) return;
    const last = this.#failures.get(failureKey(slot.link));
    const count = last && Date.now() - last.at < FORGET_FAILURE_MS ? last.count + 1 : 0;
    const pauseMs = count === 0 ? firstPauseMs : Math.min(FIRST_PAUSE_MS * 2 ** count, MAX_PAUSE_MS);
    this.#failures.set(failureKey(slot.link), { count, at: Date.now(), pauseMs, reason });
    slot.link.log("error", reason);
    this.#retire(slot);
  }

  #retire(slot: Slot): void {
    if (this.#current.get(slot.link.key) === slot) this.#current.delete(slot.link.key);
    if (slot.users === 0) void this.#stop(slot);
  }

  async #stop(slot: Slot): Promise<void> {
    clearTimeout(slot.idleTimer);
    if (!this.#alive.has(slot)) return;
    const stopping = this.#alive.get(slot) ?? slot.session.close().finally(() => this.#alive.delete(slot));
    this.#alive.set(slot, stopping);
    await stopping;
  }
}

/** A new secret may be the cure, so it is tried at once. */
function failureKey(link: Link): string {
  return `${link.revision} ${link.key}`;
}
