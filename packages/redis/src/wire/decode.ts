/** Reads the reply of lua/batch.lua, and gives every waiter the outcome that it would have had alone. */

import {
  emptyTally,
  type Job,
  type Operation,
  type Outcome,
  type Period,
  type Status,
  type Tally,
} from '@tallygate/core';
import type { Entry, Waiter } from '../batching/batch.js';
import type { Encoded } from './encode.js';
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
import type { Shortcut } from './shortcut.js';

const STATUSES: ReadonlyMap<number, Status> = new Map([
  [CLOSED, 'closed'],
  [LATE, 'late'],
  [0, 'refused'],
  [BUSY, 'busy'],
]);

type Lapses = [at: string, amount: string, previous: boolean][];

/** The time, whether a receipt was left, the results as lua/wire.json defines them, and last the notes. */
export type Reply = [time: number, ...numbers: number[]];

/** A place in a reply. */
interface Reader {
  readonly reply: Reply;
  readonly notes: unknown[];
  at: number;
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

function answer({ job, waiters }: Entry, passed: number, tallies: Tally[]): void {
  if (waiters.length === 1) {
    (waiters[0] as Waiter).resolve({ status: passed > 0 ? 'ok' : 'refused', tallies });
    return;
  }
  for (let copy = 0; copy < waiters.length; copy++) {
    const waiter = waiters[copy] as Waiter;
    const own = new Array<Tally>(tallies.length);
    for (let index = 0; index < own.length; index++) {
      const [last, operation] = [tallies[index] as Tally, waiter.operations[index] as Operation];
      own[index] = job.verb === 'peek' ? { ...last, operation } : tallyOfCopy(last, operation, copy, passed);
    }
    waiter.resolve({ status: copy < passed ? 'ok' : 'refused', tallies: own });
  }
}

/** The outcome of a step across slots, or of a job that ended with a status in place of a count. */
function outcomeOf(job: Job, result: number, tallies: Tally[], notes: unknown[], now: number): Outcome {
  if (result === REPLAYED) return replayOf(job, notes.shift(), tallies);
  if (result === ENDED) return { status: 'closed', tallies, ending: notes.shift() as Outcome['ending'] };
  if (result === BARRED) return { status: 'barred', tallies, ending: notes.shift() as Outcome['ending'] };
  if (result === NOTED) return notedOf(job, notes.shift(), tallies);
  return { status: STATUSES.get(result) ?? 'ok', tallies, at: now };
}

function sendAgain(entry: Entry, result: number, lagMs: number, shortcut: Shortcut): void {
  if (result === HOLDS) {
    entry.allHolds = true;
    for (const { policy } of entry.job.operations) shortcut.avoid(policy);
  }
  if (result === AGAIN) entry.backlogs++;
  // One miss is a window's edge. More mean that the window is shorter than the trip, so aim ahead.
  if (result === STALE && ++entry.misses > 1) entry.lagMs = Math.max(0, lagMs);
}

/** `overdue` is given if intents are in the way, and has those that are. */
type Resubmit = (entry: Entry, overdue?: readonly string[]) => void;

/** Answers every entry, except those that the script did not apply and wants again: they go to `resubmit`. */
export function decode(sent: Encoded, reply: Reply, shortcut: Shortcut, resubmit: Resubmit): void {
  const time = reply[0];
  const reader: Reader = { reply, notes: reply[reply.length - 1] as unknown as unknown[], at: 2 };
  for (const { entries, periods, now = time } of sent.runs) {
    for (const entry of entries) {
      const { job, waiters } = entry;
      const result = reply[reader.at++] as number;
      const hasTallies = result >= 0 || result === REPLAYED || result === LATE || result === NOTED;
      const took = result > 0 && (job.verb === 'charge' || job.verb === 'clamp');
      const tallies = new Array<Tally>(hasTallies ? job.operations.length : 0);
      for (let index = 0; index < tallies.length; index++) {
        const operation = job.operations[index] as Operation;
        const tally = readTally(reader, operation, periods[index] as Period, now, took ? operation.cost : 0);
        if (tally.granted > 0 || tally.clearsAt !== undefined) shortcut.avoid(operation.policy);
        tallies[index] = tally;
      }
      if (result >= 0 && !job.step) answer(entry, result, tallies);
      else if (result === OVERDUE) resubmit(entry, reader.notes.shift() as string[]);
      else if (result === BUSY && !job.step) resubmit(entry, []);
      else if (result === HOLDS || result === AGAIN || result === STALE) {
        sendAgain(entry, result, time - sent.plannedAt, shortcut);
        resubmit(entry);
      } else if (result === FAILED) {
        const error = errorOf(job, reader.notes.shift());
        for (const waiter of waiters) waiter.reject(error);
      } else waiters[0]?.resolve(outcomeOf(job, result, tallies, reader.notes, now));
    }
  }
}
