/**
 * Shares the sandbox threads between lanes: a lane for each plugin, and one for each JSONata expression. A thread has
 * one batch in flight while the next gathers, so the busier it is, the less each call pays for messages.
 */

import {
  type Begin,
  type Limits,
  Mark,
  type Resume,
  type Step,
  type StepResult,
  type ThreadReply,
} from "./protocol.ts";
import { createThreadPool, MAX_BATCH_STEPS, type Thread, type ThreadPool } from "./threads.ts";

const MAX_BATCH_BYTES = 256 * 1024;
const MAX_CALLS_PER_LANE = 10_000;
/** Another thread starts only when work has waited this long, since one thread with full batches is the cheapest. */
const PATIENCE_MS = 150;

export interface Program {
  /** The same for the same code. */
  id: string;
  code: string;
}

interface Lane {
  key: string;
  program: Program;
  /** Calls that have not begun, oldest first. */
  queued: Set<Ticket>;
  /** Calls that have begun and have a step to run. */
  woken: Set<Ticket>;
  calls: number;
  heldBytes: number;
  busyThreads: number;
  /** The lowest goes next. Using a thread for some time puts a lane back by as long again. */
  turnAt: number;
}

interface Seat {
  thread: Thread;
  isReady: boolean;
  programs: WeakSet<Program>;
  /** The calls whose instances live in this thread. */
  residents: Set<Ticket>;
  flight?: { lane: Lane; tickets: Ticket[]; sentAt: number };
}

/** A call's place in the scheduler, from `admit` until `release`. */
export interface Ticket {
  readonly id: number;
  readonly lane: Lane;
  readonly steps: Step[];
  readonly onResult: (result: StepResult) => void;
  heldBytes: number;
  hasBegun: boolean;
  isReleased: boolean;
  seat?: Seat;
  /** Its place in the batch in flight. */
  index?: number;
}

export class Scheduler {
  readonly #threadsPerLane: number;
  /** All that calls may hold together, in queued input, instances and bodies. A lane may hold half of it. */
  readonly #budgetBytes: number;
  readonly #pool: ThreadPool;
  readonly #lanes = new Map<string, Lane>();
  readonly #seats = new Set<Seat>();
  #heldBytes = 0;
  #queuedBytes = 0;
  #nextId = 0;
  #isDispatchDue = false;
  #growthTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** There is one thread more than any lane may use, so that a lane that spins leaves room for the rest. */
  constructor(threads: number, limits: Limits) {
    this.#threadsPerLane = threads;
    this.#budgetBytes = Math.max(16 * limits.memoryBytes, 256 * 2 ** 20);
    this.#pool = createThreadPool(threads + 1, limits);
  }

  /** Gives the reason when the call is refused. */
  admit(key: string, program: Program, begin: Omit<Begin, "kind" | "call">, onResult: Ticket["onResult"]) {
    if (this.#isClosed) return "The sandbox is closed.";
    const lane = this.#lanes.get(key) ?? emptyLane(key, program);
    // The last quarter of the queue is kept for lanes that have nothing in it.
    const maxQueuedBytes = (this.#budgetBytes / 4) * (lane.queued.size > 0 ? 0.75 : 1);
    if (lane.calls >= MAX_CALLS_PER_LANE || this.#queuedBytes + begin.text.length > maxQueuedBytes) {
      return "Too many calls are waiting for the sandbox. Try again later.";
    }
    const id = this.#nextId++;
    const steps: Step[] = [{ kind: "begin", call: id, text: begin.text, maxOutputBytes: begin.maxOutputBytes }];
    const ticket: Ticket = { id, lane, steps, onResult, heldBytes: 0, hasBegun: false, isReleased: false };
    this.#lanes.set(key, lane);
    lane.calls += 1;
    lane.queued.add(ticket);
    this.#queuedBytes += begin.text.length;
    this.#dispatchSoon();
    return ticket;
  }

  resume(ticket: Ticket, event: Pick<Resume, "text" | "body">): void {
    if (ticket.isReleased) return;
    ticket.steps.push({ kind: "resume", call: ticket.id, ...event });
    ticket.lane.woken.add(ticket);
    this.#dispatchSoon();
  }

  /** Records a change in what a call holds, and answers false if that is growth for which there is no room. */
  hold(ticket: Ticket, bytes: number): boolean {
    if (ticket.isReleased) return false;
    ticket.heldBytes += bytes;
    ticket.lane.heldBytes += bytes;
    this.#heldBytes += bytes;
    return bytes <= 0 || (ticket.lane.heldBytes <= this.#budgetBytes / 2 && this.#heldBytes <= this.#budgetBytes);
  }

  /** Ends a call wherever it is. Afterwards `hasBegun` is final: if it is false, the call's code will never run. */
  release(ticket: Ticket): void {
    const { lane, seat, index } = ticket;
    if (seat && index !== undefined) {
      ticket.hasBegun = Atomics.exchange(seat.thread.marks, index, Mark.cancelled) === Mark.begun || ticket.hasBegun;
    }
    seat?.thread.send({ kind: "drop", call: ticket.id });
    seat?.residents.delete(ticket);
    this.hold(ticket, -ticket.heldBytes);
    this.#dequeue(ticket);
    ticket.isReleased = true;
    lane.woken.delete(ticket);
    lane.calls -= 1;
    this.#forgetIfIdle(lane);
    this.#dispatchSoon();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#growthTimer);
    for (const seat of this.#seats) this.#bury(seat, "the sandbox was closed");
    for (const lane of this.#lanes.values()) {
      for (const ticket of lane.queued)
        ticket.onResult({ state: { kind: "refused", message: "The sandbox is closed." } });
    }
    await this.#pool.close();
  }

  #dequeue(ticket: Ticket): void {
    if (ticket.lane.queued.delete(ticket)) this.#queuedBytes -= ticket.steps[0]?.text.length ?? 0;
  }

  #forgetIfIdle(lane: Lane): void {
    if (lane.calls === 0 && lane.busyThreads === 0) this.#lanes.delete(lane.key);
  }

  #dispatchSoon(): void {
    if (this.#isDispatchDue || this.#lanes.size === 0) return;
    this.#isDispatchDue = true;
    setImmediate(() => {
      this.#isDispatchDue = false;
      this.#dispatch();
    });
  }

  #dispatch(): void {
    if (this.#isClosed) return;
    if (this.#seats.size === 0 && this.#nextLane()) this.#addSeat();
    for (const seat of this.#seats) {
      const lane = seat.isReady && !seat.flight ? this.#nextLane(seat) : undefined;
      if (lane) this.#send(seat, lane);
    }
    if (this.#growthTimer || this.#seats.size > this.#threadsPerLane) return;
    const lane = this.#nextLane();
    const waiting = lane && this.#runnable(lane).next().value;
    if (!waiting || [...this.#seats].some((seat) => !seat.isReady)) return;
    this.#growthTimer = setTimeout(() => {
      this.#growthTimer = undefined;
      if (lane.queued.has(waiting) && !waiting.seat) this.#addSeat();
      this.#dispatch();
    }, PATIENCE_MS);
  }

  #nextLane(seat?: Seat): Lane | undefined {
    let next: Lane | undefined;
    for (const lane of this.#lanes.values()) {
      if (lane.busyThreads >= this.#threadsPerLane || (next && next.turnAt <= lane.turnAt)) continue;
      if (!this.#runnable(lane, seat).next().done) next = lane;
    }
    return next;
  }

  /** Calls under way come first, since they free memory. Without a seat, only those that any thread could take. */
  *#runnable(lane: Lane, seat?: Seat): Generator<Ticket, undefined> {
    for (const ticket of seat ? lane.woken : []) if (ticket.seat === seat) yield ticket;
    if (this.#roomBytes(lane) <= 0) return;
    for (const ticket of lane.queued) if (!ticket.seat) yield ticket;
  }

  /** Calls begin well short of the budget, to leave them room to grow. A lane that holds nothing may always begin one. */
  #roomBytes(lane: Lane): number {
    const room = Math.min(this.#budgetBytes / 4 - lane.heldBytes, this.#budgetBytes * 0.75 - this.#heldBytes);
    return lane.heldBytes === 0 ? Math.max(room, 1) : room;
  }

  #send(seat: Seat, lane: Lane): void {
    const tickets: Ticket[] = [];
    const steps: Step[] = [];
    let bytes = 0;
    for (const ticket of this.#runnable(lane, seat)) {
      const [step] = ticket.steps;
      if (!step) continue;
      ticket.seat = seat;
      ticket.index = tickets.push(ticket) - 1;
      steps.push(step);
      bytes += step.text.length + (step.kind === "resume" ? (step.body?.length ?? 0) : 0);
      if (steps.length === MAX_BATCH_STEPS || bytes > MAX_BATCH_BYTES) break;
    }
    const { program } = lane;
    const code = seat.programs.has(program) ? undefined : program.code;
    seat.programs.add(program);
    seat.flight = { lane, tickets, sentAt: performance.now() };
    lane.busyThreads += 1;
    seat.thread.marks.fill(Mark.queued);
    seat.thread.send({ kind: "batch", program: program.id, code, steps, roomBytes: this.#roomBytes(lane) });
  }

  #addSeat(): void {
    const seat: Seat = {
      thread: this.#pool.start(
        (reply) => this.#receive(seat, reply),
        (reason) => this.#bury(seat, reason),
      ),
      isReady: false,
      programs: new WeakSet(),
      residents: new Set(),
    };
    this.#seats.add(seat);
  }

  #receive(seat: Seat, reply: ThreadReply): void {
    seat.isReady = true;
    if (reply.kind === "forgotten" && seat.flight) seat.programs.delete(seat.flight.lane.program);
    const results = reply.kind === "ran" ? reply.results : [];
    for (const [index, ticket] of this.#land(seat).entries()) {
      const result = results[index];
      if (ticket.isReleased) continue;
      ticket.index = undefined;
      if (result) this.#deliver(seat, ticket, result);
      else if (!ticket.hasBegun) ticket.seat = undefined;
    }
    this.#dispatchSoon();
  }

  #deliver(seat: Seat, ticket: Ticket, result: StepResult): void {
    this.#dequeue(ticket);
    ticket.steps.shift();
    // Going to the back keeps a call with many events from starving the others.
    ticket.lane.woken.delete(ticket);
    if (ticket.steps.length > 0) ticket.lane.woken.add(ticket);
    ticket.hasBegun ||= result.state.kind !== "refused";
    if (result.state.kind === "waiting") seat.residents.add(ticket);
    else if (result.state.kind !== "refused" || !ticket.hasBegun) {
      seat.residents.delete(ticket);
      ticket.seat = undefined;
    }
    ticket.onResult(result);
  }

  #land(seat: Seat): Ticket[] {
    if (!seat.flight) return [];
    const { lane, tickets, sentAt } = seat.flight;
    seat.flight = undefined;
    lane.busyThreads -= 1;
    lane.turnAt = 2 * performance.now() - sentAt;
    this.#forgetIfIdle(lane);
    return tickets;
  }

  #bury(seat: Seat, reason: string): void {
    if (!this.#seats.delete(seat)) return;
    const lost = [...this.#land(seat), ...seat.residents];
    // When no thread can even start, trying again for the same calls would never end.
    if (!seat.isReady && this.#seats.size === 0)
      lost.push(...[...this.#lanes.values()].flatMap((lane) => [...lane.queued]));
    const message = `The sandbox thread ended: ${reason}.`;
    for (const ticket of lost) if (!ticket.isReleased) ticket.onResult({ state: { kind: "stopped", message } });
    this.#dispatchSoon();
  }
}

function emptyLane(key: string, program: Program): Lane {
  const turnAt = performance.now();
  return { key, program, queued: new Set(), woken: new Set(), calls: 0, heldBytes: 0, busyThreads: 0, turnAt };
}
