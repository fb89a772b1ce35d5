/** Reads the reply of lua/batch.lua, and gives every waiter the outcome that it would have had alone. */

import {
  type Caller,
  emptyTally,
  type Job,
  type Operation,
  type Outcome,
  type Period,
  type Status,
  type Tally,
} from '@tallygate/core';
import type { Entry } from '../batching/batch.js';
import type { Encoded, Shape } from './encode.js';
import {
  AGAIN,
  BARRED,
  BUSY,
  CLOSED,
  ENDED,
  FAILED,
  FLAGS,
  HOLDS,
  LATE,
  NOTED,
  OVERDUE,
  REPLAYED,
  readNumbers,
  STALE,
} from './format.generated.js';
import { errorOf, notedOf, replayOf } from './notes.js';
import type { Plain, PlainRule } from './plain.js';

const STATUSES: ReadonlyMap<number, Status> = new Map([
  [CLOSED, 'closed'],
  [LATE, 'late'],
  [0, 'refused'],
  [BUSY, 'busy'],
]);

type Lapses = [at: string, amount: string, previous: boolean][];

/** The time, whether a receipt was left, and then for each job its plain numbers or its JSON. */
export type Reply = [time: number, ...results: (number | string | Buffer)[]];

/** A place in the JSON of one job. */
interface Reader {
  readonly reply: readonly number[];
  readonly notes: unknown[];
  at: number;
}

/** The script did not apply it. `overdue` is given if intents are in the way, and has those that are. */
export interface Resubmitter {
  resubmit(entry: Entry, overdue?: readonly string[]): void;
}

function readTally(reader: Reader, operation: Operation, period: Period, now: number, applied: number): Tally {
  const tally = emptyTally(operation, period, now);
  const mask = reader.reply[reader.at] as number;
  tally.found = (mask & FLAGS.missing) === 0;
  tally.opened = (mask & FLAGS.opened) !== 0;
  if (mask & FLAGS.blocked) tally.verdict = 'blocked';
  else if (mask & FLAGS.short) tally.verdict = 'short';
  else tally.applied = applied;
  if (mask & FLAGS.lapses) {
    const lapses = reader.notes.shift() as Lapses;
    tally.lapses = lapses.map(([at, amount, previous]) => ({ at: Number(at), amount: Number(amount), previous }));
  }
  reader.at = readNumbers(tally, reader.reply, reader.at);
  return tally;
}

/** The tally of one of several folded jobs. The script reports what the first that it refused would see, or the last. */
function tallyOfCopy(last: Tally, operation: Operation, copy: number, passed: number): Tally {
  const tally = emptyTally(operation, last.period, last.now);
  tally.found = last.found;
  tally.value = last.value;
  tally.granted = last.granted;
  tally.previous = last.previous;
  tally.part = last.part;
  tally.refilledAt = last.refilledAt;
  if (last.previousRefilledAt !== undefined) tally.previousRefilledAt = last.previousRefilledAt;
  tally.startedAt = last.startedAt;
  tally.opened = last.opened;
  tally.expiresAt = last.expiresAt;
  tally.ttlEndsAt = last.ttlEndsAt;
  if (last.held !== undefined || last.previousHeld !== undefined) {
    tally.held = last.held;
    tally.previousHeld = last.previousHeld;
    tally.incoming = last.incoming;
  }
  if (last.paced !== undefined) tally.paced = last.paced - Math.max(0, passed - 1 - copy) * operation.cost;
  if (copy < passed) {
    const later = passed - 1 - copy;
    tally.value += later * (operation.policy.algorithm.isStock ? operation.cost : -operation.cost);
    tally.applied = operation.cost;
    // A lock-out and the clearing that comes with it are the work of a later copy.
    if (last.blockedUntil <= last.now) tally.clearsAt = last.clearsAt;
    return tally;
  }
  tally.clearsAt = last.clearsAt;
  tally.fitsAt = last.fitsAt;
  tally.lapses = last.lapses;
  tally.blockedUntil = last.blockedUntil;
  tally.verdict = copy > passed && last.blockedUntil > last.now ? 'blocked' : last.verdict;
  return tally;
}

/** Answers the waiters from `from` up to `to`. */
function answer({ job, waiters }: Entry, passed: number, tallies: Tally[], from: number, to: number): void {
  if (waiters.length === 1) {
    (waiters[0] as Caller).resolve({ status: passed > 0 ? 'ok' : 'refused', tallies });
    return;
  }
  for (let copy = from; copy < to; copy++) {
    const waiter = waiters[copy] as Caller;
    const own = new Array<Tally>(tallies.length);
    for (let index = 0; index < own.length; index++) {
      const last = tallies[index] as Tally;
      const operation = waiter.operations[index] as Operation;
      own[index] = job.verb === 'peek' ? { ...last, operation } : tallyOfCopy(last, operation, copy, passed);
    }
    waiter.resolve({ status: copy < passed ? 'ok' : 'refused', tallies: own });
  }
}

/** Lends one tally to each of those waiters in turn, if they will all take it. Says whether they did. */
function admit({ waiters }: Entry, tally: Tally, from: number, to: number): boolean {
  for (let copy = from; copy < to; copy++) if (!(waiters[copy] as Caller).admit) return false;
  const { cost, policy } = tally.operation;
  const step = policy.algorithm.isStock ? -cost : cost;
  tally.value -= (waiters.length - from) * step;
  for (let copy = from; copy < to; copy++) {
    tally.value += step;
    (waiters[copy] as Caller).admit?.(tally);
  }
  return true;
}

/** Reads the numbers of a plain job, which start at `first`. */
function readPlain(
  entry: Entry,
  shape: Shape,
  reply: Reply,
  first: number,
  passed: number,
  from: number,
  to: number,
): void {
  const { operations } = entry.job;
  const isWhole = passed === entry.waiters.length;
  const tallies = new Array<Tally>(operations.length);
  for (let index = 0, at = first; index < tallies.length; index++) {
    const operation = operations[index] as Operation;
    const { read, width } = (shape.rules as readonly PlainRule[])[index] as PlainRule;
    const tally = emptyTally(operation, shape.periods[index] as Period, shape.now ?? reply[0]);
    tally.found = true;
    tally.value = reply[at] as number;
    read?.(tally, reply as number[], at + 1);
    if (isWhole) tally.applied = operation.cost;
    else tally.verdict = 'short';
    tallies[index] = tally;
    at += width;
  }
  if (!(isWhole && admit(entry, tallies[0] as Tally, from, to))) answer(entry, passed, tallies, from, to);
}

/** The outcome of a step across slots, or of a job that ended with a status in place of a count. */
function outcomeOf(job: Job, result: number, tallies: Tally[], notes: unknown[], now: number): Outcome {
  if (result === REPLAYED) return replayOf(job, notes.shift(), tallies);
  if (result === ENDED) return { status: 'closed', tallies, ending: notes.shift() as Outcome['ending'] };
  if (result === BARRED) return { status: 'barred', tallies, ending: notes.shift() as Outcome['ending'] };
  if (result === NOTED) return notedOf(job, notes.shift(), tallies);
  return { status: STATUSES.get(result) ?? 'ok', tallies, at: now };
}

function sendAgain(entry: Entry, result: number, lagMs: number, plain: Plain): void {
  if (result === HOLDS) {
    entry.allHolds = true;
    for (const { policy } of entry.job.operations) plain.beWary(policy);
  }
  if (result === AGAIN) entry.backlogs++;
  // One miss is a window's edge. More mean that the window is shorter than the trip, so aim ahead.
  if (result === STALE && ++entry.misses > 1) entry.lagMs = Math.max(0, lagMs);
}

/** `list` is the JSON of lua/lib/job.lua. */
function readResult(
  entry: Entry,
  shape: Shape,
  list: number[],
  time: number,
  sent: Encoded,
  plain: Plain,
  owner: Resubmitter,
): void {
  const { job, waiters } = entry;
  const { periods, now = time } = shape;
  const result = list[0] as number;
  const reader: Reader = { reply: list, notes: list.at(-1) as unknown as unknown[], at: 1 };
  const hasTallies = result >= 0 || result === REPLAYED || result === LATE || result === NOTED;
  const took = result > 0 && (job.verb === 'charge' || job.verb === 'clamp');
  const tallies = new Array<Tally>(hasTallies ? job.operations.length : 0);
  for (let index = 0; index < tallies.length; index++) {
    const operation = job.operations[index] as Operation;
    const tally = readTally(reader, operation, periods[index] as Period, now, took ? operation.cost : 0);
    if (tally.granted > 0 || tally.clearsAt !== undefined) plain.beWary(operation.policy);
    tallies[index] = tally;
  }
  if (result >= 0 && !job.step) answer(entry, result, tallies, 0, waiters.length);
  else if (result === OVERDUE) owner.resubmit(entry, reader.notes.shift() as string[]);
  else if (result === BUSY && !job.step) owner.resubmit(entry, []);
  else if (result === HOLDS || result === AGAIN || result === STALE) {
    sendAgain(entry, result, time - sent.plannedAt, plain);
    owner.resubmit(entry);
  } else if (result === FAILED) {
    const error = errorOf(job, reader.notes.shift());
    for (const waiter of waiters) waiter.reject(error);
  } else waiters[0]?.resolve(outcomeOf(job, result, tallies, reader.notes, now));
}

const NONE_PASSED: number[] = [0];

function listOf(json: Reply[number] | undefined): number[] {
  return json === '[0]' ? NONE_PASSED : JSON.parse(String(json));
}

/** Answers the callers from `from` up to `to`, counted over all entries. Those of a job that is not plain go together. */
export function decode(sent: Encoded, reply: Reply, plain: Plain, owner: Resubmitter, from: number, to: number): void {
  const { entries, shapes } = sent;
  for (let index = 0, at = 2, before = 0; index < entries.length && before < to; index++) {
    const entry = entries[index] as Entry;
    const shape = shapes[index] as Shape;
    const count = entry.waiters.length;
    const list = typeof reply[at] === 'number' ? undefined : listOf(reply[at++]);
    if (list && list.length > 1) {
      if (before >= from) readResult(entry, shape, list, reply[0], sent, plain, owner);
    } else {
      const passed = list?.[0] ?? count;
      if (before + count > from)
        readPlain(entry, shape, reply, at, passed, Math.max(0, from - before), Math.min(count, to - before));
      at += shape.width;
    }
    before += count;
  }
}
