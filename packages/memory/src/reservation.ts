/** The verbs on a reservation. Twin of lua/lib/reservation.lua and the verbs that use it. */

import {
  type AmendJob,
  algorithmOf,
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
import { extendRecord, forgetRecord, renewRecord, reviveRecord } from './record.js';
import type { Tables } from './tables.js';

/** What is known of one operation. No entry decides for the others. */
interface Line extends Note {
  readonly isHeld: boolean;
  /** Its note says that it has not ended, and may still be settled. */
  readonly isKnown: boolean;
  noted: boolean;
}

type OpenLine = Line & { readonly account: Account };

function look(tables: Tables, job: ReservationJob, operation: Operation, now: number): Line {
  const { cost, chargedAt = now, holdMs, settleWithinMs = 0 } = operation;
  const hold = openAccount(tables, job, operation, now, false).holds?.find(job.ticket, now);
  const note = readNote(tables, operation, job.ticket, now);
  const line = { cost, lapsesAt: chargedAt + holdMs, ...note, noted: !!note || settleWithinMs > 0 };
  if (hold)
    return { ...line, lapsesAt: hold.at, kept: line.kept || hold.amount !== line.cost, isHeld: true, isKnown: true };
  return { ...line, isHeld: false, isKnown: !!note && settleWithinMs > 0 && now < line.lapsesAt + settleWithinMs };
}

function change({ account }: OpenLine, cost: number): number {
  return applyCost(account, cost, account.tally.operation.chargedAt);
}

function place({ account, lapsesAt }: OpenLine, ticket: string, amount: number): void {
  account.holds ??= new Holds();
  account.holds.add(ticket, amount, account.tally.operation.chargedAt ?? account.tally.now, lapsesAt);
}

/** What is still to be charged for an entry. One whose key was reset while it was open has nothing to settle. */
function owed({ account: { tally }, cost, isHeld, kept, lapsesAt }: OpenLine): number {
  const actual = newCostOf(tally.operation, 'settle') ?? cost;
  return isHeld ? actual - cost : tally.now >= lapsesAt ? actual - (kept ? cost : 0) : 0;
}

function hasRoom({ account: { tally } }: OpenLine, cost: number): boolean {
  return cost <= 0 || (cost <= algorithmOf(tally).room(tally) && !isMissing(tally));
}

function settle(lines: readonly OpenLine[], ticket: string, late: boolean): Status {
  const refused = late && !lines.every((line) => !algorithmOf(line.account.tally).isStock || hasRoom(line, owed(line)));
  for (const line of lines) {
    const { tally, holds } = line.account;
    const cost = refused || (!line.isHeld && isMissing(tally)) ? 0 : owed(line);
    if (line.isHeld) holds?.remove(ticket);
    const moved = line.isHeld || cost !== 0 ? change(line, cost) : 0;
    if (algorithmOf(tally).isStock && cost > Math.max(moved, 0)) tally.uncollected = cost - moved;
    line.by = refused ? 'lapse' : 'settle';
  }
  return refused ? 'closed' : late ? 'late' : 'ok';
}

function cancel(lines: readonly OpenLine[], ticket: string, late: boolean): Status {
  for (const line of lines) {
    line.by = late ? 'lapse' : 'cancel';
    if (!line.isHeld) continue;
    line.account.holds?.remove(ticket);
    change(line, -line.cost);
  }
  return late ? 'closed' : 'ok';
}

function keep(lines: readonly OpenLine[], ticket: string): Status {
  for (const line of lines) {
    const { tally } = line.account;
    if (line.isHeld) {
      place(line, ticket, 0);
      change(line, (newCostOf(tally.operation, 'keep') ?? line.cost) - line.cost);
    } else if (tally.now >= line.lapsesAt && !line.kept) change(line, line.cost);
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
  const mayGrow = (line: OpenLine): boolean => !hasMovedOn(line.account.tally) && hasRoom(line, growthOf(line));
  if (!lines.every((line) => growthOf(line) <= 0 || mayGrow(line))) return 'refused';
  for (const line of lines) {
    const { operation } = line.account.tally;
    const growth = growthOf(line);
    line.cost = operation.actual ?? line.cost;
    if (job.extends) line.lapsesAt = now + (job.holdMs ?? operation.holdMs);
    const holdsOn = line.isHeld || (growth > 0 && line.lapsesAt > now);
    line.kept &&= line.isHeld || !holdsOn;
    if (holdsOn) place(line, job.ticket, line.kept ? 0 : line.cost);
    change(line, holdsOn ? growth : 0);
    line.noted ||= line.cost !== operation.cost || !line.isHeld;
  }
  return 'ok';
}

export function onReservation(tables: Tables, job: ReservationJob, now: number): Outcome {
  const { verb, ticket, operations } = job;
  const found = operations.map((operation) => look(tables, job, operation, now));
  const by = found.find((line) => line.by)?.by;
  const open = found.some(({ isKnown, lapsesAt }) => isKnown && now < lapsesAt);
  // Stock may have been sold since its lapse, so only a settlement can take it again.
  const mayBeLate = verb === 'keep' ? !operations.some(({ policy }) => policy.algorithm.isStock) : verb !== 'amend';
  const late = !open && mayBeLate && found.some(({ isKnown }) => isKnown);
  if (by || !(open || late)) return { status: 'closed', tallies: [], ending: by && { by } };

  const lines = found.map((line, index) => ({
    ...line,
    account: openAccount(tables, job, operations[index] as Operation, now, true),
  }));
  const wasKept = lines.some(({ kept }) => kept);
  const status =
    job.verb === 'amend'
      ? amend(lines, job, now)
      : verb === 'keep'
        ? keep(lines, ticket)
        : (verb === 'settle' ? settle : cancel)(lines, ticket, late);
  if (status !== 'refused')
    for (const line of lines) if (line.noted) writeNote(tables, line.account.tally, ticket, line);
  if (status === 'closed') return { status, tallies: [], ending: { by: 'lapse' } };
  if (verb === 'cancel') forgetRecord(tables, job, now);
  else if (job.verb !== 'amend' && job.revival && (status === 'late' || verb === 'keep'))
    reviveRecord(tables, job, job.revival, now);
  else if (job.verb !== 'amend') extendRecord(tables, job, now);
  else if (status === 'ok' && job.extends && !wasKept) renewRecord(tables, job, now);
  return { status, tallies: lines.map(({ account }) => account.tally) };
}
