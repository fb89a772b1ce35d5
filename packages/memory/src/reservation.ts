/** The verbs on a reservation. Twin of lua/lib/reservation.lua and the verbs that use it. */

import {
  type AmendJob,
  algorithmOf,
  type ClosedBy,
  type CloseJob,
  isMissing,
  newCostOf,
  type Operation,
  type Outcome,
  type ReservationJob,
  type Status,
  type Tally,
} from '@tallygate/core';
import { type Account, applyCost, openAccount } from './account.js';
import { Holds } from './holds.js';
import { type Note, readNote, writeNote } from './notes.js';
import { forgetRecord, isPaidByAnother, payRecord, renewRecord } from './record.js';
import type { Tables } from './tables.js';
import { forgetTrace, readTrace, writeTrace } from './traces.js';

/** What is known of one operation. No entry decides for the others. */
interface Line extends Note {
  readonly isHeld: boolean;
  /** It has not ended, and may still be settled. */
  readonly isKnown: boolean;
  /** Its hold is gone and its trace is not, so only a note can say that it has ended. */
  isTraced: boolean;
  noted: boolean;
}

type OpenLine = Line & { readonly account: Account };

function look(tables: Tables, job: ReservationJob, operation: Operation, now: number): Line {
  const { cost, chargedAt = now, holdMs, settleWithinMs = 0 } = operation;
  const { holds, tally } = openAccount(tables, job, operation, now, false);
  const hold = holds?.find(job.ticket, now);
  const note = readNote(tables, operation, job.ticket, now);
  const line = { cost, lapsesAt: chargedAt + holdMs, ...note, noted: !!note || settleWithinMs > 0, isTraced: false };
  if (hold)
    return { ...line, lapsesAt: hold.at, kept: line.kept || hold.amount !== line.cost, isHeld: true, isKnown: true };
  const trace = readTrace(tables, tally, job.ticket);
  if (trace)
    return {
      ...line,
      ...trace,
      kept: line.kept || trace.kept,
      noted: true,
      isTraced: true,
      isHeld: false,
      isKnown: true,
    };
  return { ...line, isHeld: false, isKnown: !!note && settleWithinMs > 0 && now < line.lapsesAt + settleWithinMs };
}

function change({ account }: OpenLine, cost: number): number {
  return applyCost(account, cost, account.tally.operation.chargedAt);
}

function place({ account, lapsesAt, cost }: OpenLine, ticket: string, amount: number): void {
  const { tables, tally } = account;
  account.holds ??= new Holds();
  account.holds.add(ticket, amount, tally.operation.chargedAt ?? tally.now, lapsesAt, account.job.label);
  writeTrace(tables, tally, ticket, { lapsesAt, kept: amount !== cost });
}

function remove({ account: { tables, tally, holds } }: OpenLine, ticket: string): void {
  holds?.remove(ticket);
  forgetTrace(tables, tally, ticket);
}

/** Whether an entry without a hold has lapsed, as opposed to having been reset. */
function hasLapsed({ account, isHeld, lapsesAt }: OpenLine): boolean {
  return !isHeld && account.tally.now >= lapsesAt;
}

function costOf({ account, cost }: OpenLine): number {
  return newCostOf(account.tally.operation, 'settle') ?? cost;
}

function hasRoom({ account: { tally } }: OpenLine, cost: number): boolean {
  return cost <= 0 || (cost <= algorithmOf(tally).room(tally) && !isMissing(tally));
}

/** What it costs beyond its estimate is taken as far as it goes, as it would have been in time. */
function isPayable(line: OpenLine): boolean {
  const cost = costOf(line);
  return cost === 0 || (!isMissing(line.account.tally) && hasRoom(line, Math.min(cost, line.cost)));
}

/** Why the job would pay for an order twice, or for stock that has been sold since its lapse, if it would. */
function barOf(tables: Tables, job: CloseJob, lines: readonly OpenLine[], now: number): ClosedBy | undefined {
  if (isPaidByAnother(tables, job, now)) return 'settle';
  const afresh = lines.filter((line) => algorithmOf(line.account.tally).isStock && hasLapsed(line) && !line.kept);
  return afresh.every(isPayable) ? undefined : 'lapse';
}

/** What is still to be charged for an entry. One whose key was reset while it was open has nothing to settle. */
function owed(line: OpenLine): number {
  if (line.isHeld) return costOf(line) - line.cost;
  return hasLapsed(line) && !isMissing(line.account.tally) ? costOf(line) - (line.kept ? line.cost : 0) : 0;
}

function settle(lines: readonly OpenLine[], { ticket }: CloseJob, late: boolean): Status {
  for (const line of lines) {
    const { tally } = line.account;
    const cost = owed(line);
    if (line.isHeld) remove(line, ticket);
    const moved = line.isHeld || cost !== 0 ? change(line, cost) : 0;
    if (algorithmOf(tally).isStock && cost > Math.max(moved, 0)) tally.uncollected = cost - moved;
    line.by = 'settle';
  }
  return late ? 'late' : 'ok';
}

function cancel(lines: readonly OpenLine[], { ticket, by }: CloseJob, lapsed: boolean): Status {
  const late = lapsed && !lines.some(({ kept }) => kept);
  for (const line of lines) {
    if (line.isHeld) remove(line, ticket);
    if (line.isHeld || (line.kept && hasLapsed(line) && line.account.tally.found)) change(line, -line.cost);
    line.by = by ?? (late ? 'lapse' : 'cancel');
  }
  return late ? 'late' : 'ok';
}

function keep(lines: readonly OpenLine[], { ticket }: CloseJob): Status {
  for (const line of lines) {
    if (line.isHeld) {
      place(line, ticket, 0);
      change(line, costOf(line) - line.cost);
    } else if (hasLapsed(line) && !line.kept) {
      change(line, costOf(line));
      Object.assign(line, { noted: true, isTraced: true });
    }
    line.kept = true;
  }
  return 'ok';
}

/** Growth counts from when the reservation was made, so it must not escape a window that has moved on since. */
function hasMovedOn({ operation: { policy, chargedAt = 0 }, period, startedAt = Infinity, now }: Tally): boolean {
  const { keys, book } = policy.algorithm;
  if (keys.readsPrevious) return now >= period.end;
  return keys.hasEntries ? now > chargedAt : !!book && chargedAt < startedAt;
}

function amend(lines: readonly OpenLine[], job: AmendJob, now: number): Status {
  // An entry whose key was reset holds nothing, so a new size is all growth.
  const growthOf = ({ account, cost, isHeld }: OpenLine): number => {
    const { actual } = account.tally.operation;
    return actual === undefined ? 0 : actual - (isHeld ? cost : 0);
  };
  const mayGrow = (line: OpenLine): boolean =>
    line.account.tally.operation.bannedUntil === undefined &&
    !hasMovedOn(line.account.tally) &&
    hasRoom(line, growthOf(line));
  if (!lines.every((line) => growthOf(line) <= 0 || mayGrow(line))) return 'refused';
  for (const line of lines) {
    const { operation } = line.account.tally;
    const growth = growthOf(line);
    line.cost = operation.actual ?? line.cost;
    if (job.holdMs) line.lapsesAt = now + job.holdMs;
    const holdsOn = line.isHeld || (growth > 0 && line.lapsesAt > now);
    line.kept &&= line.isHeld || !holdsOn;
    if (holdsOn) place(line, job.ticket, line.kept ? 0 : line.cost);
    change(line, holdsOn ? growth : 0);
    line.noted ||= line.cost !== operation.cost || !line.isHeld;
  }
  return 'ok';
}

const CLOSERS: Record<CloseJob['verb'], typeof settle> = { settle, cancel, keep };

export function onReservation(tables: Tables, job: ReservationJob, now: number): Outcome {
  const { verb, ticket, operations } = job;
  const found = operations.map((operation) => look(tables, job, operation, now));
  const by = found.find((line) => line.by)?.by;
  const known = found.filter(({ isKnown }) => isKnown);
  const late = known.every(({ lapsesAt }) => now >= lapsesAt);
  if (by || known.length === 0 || (late && verb === 'amend'))
    return { status: 'closed', tallies: [], ending: by && { by } };

  const lines = found.map((line, index) => ({
    ...line,
    account: openAccount(tables, job, operations[index] as Operation, now, true),
  }));
  const pays = job.verb === 'settle' || job.verb === 'keep';
  const bar = pays && barOf(tables, job, lines, now);
  if (bar) return { status: 'barred', tallies: [], ending: { by: bar } };
  const status = job.verb === 'amend' ? amend(lines, job, now) : CLOSERS[job.verb](lines, job, late);
  const tallies = lines.map(({ account }) => account.tally);
  if (status === 'refused') return { status, tallies };

  for (const line of lines) if (line.noted) writeNote(tables, line.account.tally, ticket, line);
  if (pays) payRecord(tables, job, late, now);
  else if (job.verb !== 'amend') forgetRecord(tables, job, now);
  else if (job.holdMs) renewRecord(tables, job, job.holdMs, now);
  return { status, tallies };
}
