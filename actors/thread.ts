/** A thread in memory: its queue, its active turn, and the one way in which events join its log. */

import { sha256 } from "../policy/canonical-json.ts";
import { chainHash, type Draft, type Event, isEnding, type TurnRequest } from "./events.ts";
import { charge, type Ledger } from "./ledger.ts";
import type { Change, Ports, QueuedTurn, ThreadAddress } from "./ports.ts";
import type { StoredThread, StoredTurn, Wait } from "./records.ts";
import { signSeal } from "./seal.ts";
import { Transcript } from "./transcript.ts";
import { applyEvent, isParked, queuedState, recordOf, replay, statusOf, type TurnState, waitOf } from "./turn-state.ts";

/** What an agent keeps across its threads. */
export interface Books {
  ledger: Ledger;
  /** When each call whose result was `unknown` ended, by its fingerprint. */
  doubts: Map<string, number>;
}

/** What goes into the same commit as the events. */
export interface Extras extends Pick<Change, "doubt" | "rider" | "answeredBy"> {
  notices?: (event: Event) => Change["notices"];
}

export class Thread {
  readonly address: ThreadAddress;
  readonly books: Books;
  /** It was made here, and not read from the store. */
  readonly isNew: boolean;
  record: StoredThread;
  /** Turns that have not been admitted, in order. Only their places are held, however large their inputs. */
  readonly queue: QueuedTurn[];
  /** The turn that is being admitted, is running or is parked. */
  active: TurnState | undefined;
  /** It is being deleted, and takes no more turns. */
  closed = false;
  readonly #ports: Pick<Ports, "journal" | "clock" | "keys">;
  #lastSeq: number;
  #transcript: Transcript | undefined;
  /** The record as last committed. */
  #stored: StoredThread | undefined;
  /** Whether the index of unfinished work holds this thread, and what the active turn's stored status is. */
  #runnable: boolean | undefined;
  #status: StoredTurn["status"] | undefined;

  constructor(
    address: ThreadAddress,
    books: Books,
    ports: Pick<Ports, "journal" | "clock" | "keys">,
    from: { record: StoredThread; lastSeq: number; queue: QueuedTurn[]; isNew?: true },
  ) {
    this.address = address;
    this.books = books;
    this.#ports = ports;
    this.isNew = from.isNew === true;
    this.record = from.record;
    this.#lastSeq = from.lastSeq;
    this.queue = from.queue;
    if (from.lastSeq === 0) this.#transcript = new Transcript();
    if (!from.isNew) this.#stored = from.record;
  }

  /** Reads back the turn that was under way, if any. The transcript waits until a model needs it. */
  async recover(): Promise<void> {
    const { activeTurnId } = this.record;
    const turn = activeTurnId && (await this.#ports.journal.turn(this.address, activeTurnId));
    if (!turn) return;
    const [queued, later] = await Promise.all([
      this.#queuedEvent(turn.span.queued),
      this.#ports.journal.events(this.address, turn.span.first ?? turn.span.queued + 1, this.#lastSeq),
    ]);
    this.active = replay(
      queued,
      later.filter(({ turnId }) => turnId === turn.id),
    );
  }

  get hasWork(): boolean {
    return this.active ? !isParked(this.active) : this.queue.length > 0;
  }

  get lastSeq(): number {
    return this.#lastSeq;
  }

  get bytes(): number {
    return 4096 + 2 * (this.#transcript?.bytes ?? 0);
  }

  /** Hands `use` the state of a turn that has not ended, at a moment when nothing else can have changed it. */
  async withUnfinished(turnId: string, use: (state: TurnState) => void): Promise<void> {
    const seq = this.active?.id === turnId ? undefined : this.queue[this.#placeOf(turnId)]?.seq;
    const queued = seq === undefined ? undefined : await this.#queuedEvent(seq);
    if (this.active?.id === turnId) use(this.active);
    else if (queued && this.#placeOf(turnId) !== -1) use(replay(queued, []));
  }

  /** Commits other writes in this thread's order, with no event. */
  commitAlone(rider: Change["rider"]): void {
    this.#commit({ events: [], rider });
  }

  async #queuedEvent(seq: number): Promise<Event<"turn.queued">> {
    const [event] = await this.#ports.journal.events(this.address, seq, seq);
    if (event?.type !== "turn.queued") throw new Error(`Thread ${this.record.id} has no queued turn at ${seq}`);
    return event;
  }

  /** Only the active turn may ask, because no other adds to the transcript while it is being read. */
  async transcript(): Promise<Transcript> {
    if (this.#transcript) return this.#transcript;
    const transcript = new Transcript();
    const requests = new Map<number, TurnRequest>();
    const firstSeq = this.record.transcriptFromSeq ?? 1;
    for (const event of await this.#ports.journal.events(this.address, firstSeq, this.#lastSeq)) {
      if (event.type === "turn.queued") requests.set(event.seq, event.data);
      if (event.type !== "turn.started") transcript.apply(event);
      else {
        const { queuedSeq } = event.data;
        transcript.apply(event, requests.get(queuedSeq) ?? (await this.#queuedEvent(queuedSeq)).data);
      }
    }
    this.#transcript = transcript;
    return transcript;
  }

  enqueue(turnId: string, request: TurnRequest, rider?: Change["rider"]): TurnState {
    const event = this.#stamp(turnId, "", { type: "turn.queued", data: request }) as Event<"turn.queued">;
    const state = queuedState(event);
    if (this.active === undefined && this.queue.length === 0) this.active = state;
    this.queue.push({ turnId, seq: event.seq });
    this.#commit({ events: [event], turn: recordOf(state, this.record), rider });
    return state;
  }

  /** Commits these events of one turn, all or none. An ending must come last, and is sealed. */
  append(state: TurnState, drafts: Draft[], { notices, doubt, rider, answeredBy }: Extras = {}): void {
    const change: Change = { events: [], doubt, rider, answeredBy };
    const wasQueued = state.started === undefined;
    for (const draft of drafts) {
      const event = this.#stamp(state.id, state.hash, draft);
      const cost = applyEvent(state, event);
      change.events.push(event);
      if (cost) change.tallies = [...(change.tallies ?? []), ...charge(this.books.ledger, cost.at, cost.amount)];
      if (event.type === "wait.resolved") (change.closedWaits ??= []).push(...this.#waitOf(state, event.data.callId));
      if (event.type === "thread.compacted") this.#update({ transcriptFromSeq: event.data.keptFromSeq });
      if (notices) change.notices = [...(change.notices ?? []), ...(notices(event) ?? [])];
      this.#transcript?.apply(event, state.request);
    }
    if (doubt !== undefined) {
      this.books.doubts.set(doubt, this.#ports.clock.now());
      this.#update({ doubts: [...new Set(this.record.doubts).add(doubt)] });
    }
    if (wasQueued && (state.started || state.ending)) {
      change.dequeuedSeq = state.span.queued;
      this.queue.splice(this.#placeOf(state.id), 1);
      if (state.started) this.#update({ activeTurnId: state.id });
    }
    const status = statusOf(state);
    if (status !== this.#status || drafts.some((draft) => draft.type.startsWith("wait.") || isEnding(draft))) {
      change.turn = state.ending ? this.#seal(state) : recordOf(state, this.record);
    }
    if (state === this.active) this.#status = status;
    this.#commit(change);
  }

  #placeOf(turnId: string): number {
    return this.queue.findIndex((queued) => queued.turnId === turnId);
  }

  #waitOf(state: TurnState, callId: string): Wait[] {
    const opened = state.calls.get(callId)?.wait?.opened;
    return opened ? [waitOf(opened, this.record)] : [];
  }

  #seal(state: TurnState): StoredTurn {
    const turn = recordOf(state, this.record);
    const claims = { turnId: state.id, status: turn.status, head: state.hash, marks: state.marks };
    turn.seal = signSeal(claims, this.#ports.keys.signingKey());
    if (state.started) this.#update({ activeTurnId: undefined, previousSeal: sha256(turn.seal, "base64url") });
    if (state === this.active) this.active = this.#status = undefined;
    return turn;
  }

  #stamp(turnId: string, previousHash: string, { type, data }: Draft): Event {
    const at = new Date(this.#ports.clock.now()).toISOString();
    const event = { seq: this.#lastSeq + 1, turnId, type, at, data, hash: "" };
    event.hash = chainHash(previousHash, event);
    this.#lastSeq++;
    return event as Event;
  }

  #update(fields: Partial<StoredThread>): void {
    this.record = Object.assign({}, this.record, fields);
  }

  #commit(change: Change): void {
    const runnable = this.hasWork;
    if (this.record !== this.#stored) change.thread = this.#stored = this.record;
    if (runnable !== this.#runnable) change.runnable = this.#runnable = runnable;
    change.keyId = this.record.keyId;
    this.#ports.journal.commit(this.address, change);
  }
}
