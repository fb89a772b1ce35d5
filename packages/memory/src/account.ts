/** All that is stored for one operation, read for one job. Twin of lua/lib/account.lua and cell.lua. */

import {
  algorithmOf,
  clash,
  emptyTally,
  fits,
  isOnReservation,
  type Job,
  type JournalVerb,
  type Operation,
  settledOf,
  type Tally,
} from '@tallygate/core';
import { recordChange } from './books.js';
import type { Usage } from './entry.js';
import type { Holds } from './holds.js';
import { Pace, type StoredPace } from './pace.js';
import { addPeriod } from './periods.js';
import { preserve } from './preserve.js';
import { Split } from './split.js';
import type { Entry, Tables } from './tables.js';

/** What few keys have is kept apart, so that the others stay small. */
type Rare = Pick<Tally, 'granted' | 'entries' | 'clearsAt'> & { readonly holds: Holds | undefined };

export interface Cell extends Usage, Pick<Tally, 'value' | 'part' | 'refilledAt' | 'startedAt'> {
  rare: Rare | undefined;
}

export interface Block extends Entry {
  readonly strikes: number;
  readonly until: number;
}

export interface Account {
  readonly tables: Tables;
  readonly owner: string;
  readonly tally: Tally;
  cell: Cell | undefined;
  holds: Holds | undefined;
  previous: Cell | undefined;
  block: Block | undefined;
  pace: Pace | undefined;
  split: Split | undefined;
  readonly job: Job;
  /** The settled figure that the journal has come to. */
  journalled: number;
}

function isCleared({ rare }: Cell, now: number): boolean {
  return rare?.clearsAt !== undefined && rare.clearsAt <= now;
}

function load(account: Account, cell: Cell): void {
  const { tally } = account;
  const { algorithm, ttlMs, name } = tally.operation.policy;
  if (cell.value < 0 && !algorithm.isStock) throw clash(name);
  const { rare } = cell;
  tally.found = true;
  if (rare) tally.granted = rare.granted;
  cell.capacity = algorithm.capacity(tally);
  if (isCleared(cell, tally.now)) return;
  tally.value = cell.value;
  tally.part = cell.part;
  tally.refilledAt = cell.refilledAt;
  tally.startedAt = cell.startedAt;
  if (algorithm.expiryIs === 'stored') tally.expiresAt = cell.expiresAt;
  if (ttlMs > 0 && cell.expiresAt < Infinity) tally.ttlEndsAt = cell.expiresAt;
  if (!rare) return;
  tally.entries = rare.entries;
  tally.clearsAt = rare.clearsAt;
  account.holds = rare.holds;
  tally.held = rare.holds?.total;
}

function loadPrevious(account: Account, previous: Cell, writes: boolean): void {
  const { tally } = account;
  if (previous.value < 0) throw clash(tally.operation.policy.name);
  const holds = previous.rare?.holds;
  const held = holds?.total ?? 0;
  const lapsed = holds?.lapsed(tally.now, writes).reduce((sum, { amount }) => sum + amount, 0) ?? 0;
  tally.previous = Math.max(0, previous.value - lapsed);
  if (holds) tally.previousHeld = held - lapsed;
  if (previous.refilledAt !== undefined) tally.previousRefilledAt = previous.refilledAt;
  tally.clearsAt ??= previous.rare?.clearsAt;
  if (writes) previous.value = tally.previous;
  account.previous = previous;
}

/** A read leaves the lapsed holds where they are. */
export function openAccount(tables: Tables, job: Job, operation: Operation, now: number, writes: boolean): Account {
  const { policy } = operation;
  const period = policy.periodAt(operation.chargedAt ?? now);
  const owner = operation.tag + operation.member;
  const tally = emptyTally(operation, period, now);
  const cell = tables.get<Cell>(period.path, owner, now);
  const account: Account = {
    tables,
    owner,
    tally,
    cell,
    holds: undefined,
    previous: undefined,
    block: undefined,
    pace: undefined,
    split: undefined,
    job,
    journalled: 0,
  };
  if (cell) load(account, cell);
  if (policy.hasCredit) account.split = new Split(tables, owner, tally, writes);
  if (policy.journal) account.journalled = settledOf(tally);
  if (policy.blockFor) {
    account.block = tables.get<Block>(policy.blockPath, owner, now);
    tally.blockedUntil = account.block?.until ?? 0;
  }
  // Anyone can write a reservation's id, so its definition counts only once its hold has been found.
  if (writes || !isOnReservation(job)) preserve(account);
  policy.algorithm.refresh(tally);
  if (account.holds) {
    // Booking a return changes a log's entries, which Redis cannot do without writing.
    const sweeps = writes || policy.algorithm.keys.hasEntries;
    const lapsed = account.holds.lapsed(now, sweeps);
    for (const { amount, chargedAt } of lapsed) {
      moveCost(account, -amount, chargedAt);
      tally.held = (tally.held ?? 0) - amount;
    }
    if (sweeps && lapsed.length > 0) save(account, 'lapse');
  }
  const previous = period.previousPath && tables.get<Cell>(period.previousPath, owner, now);
  if (previous && !isCleared(previous, now)) loadPrevious(account, previous, writes);
  // Last, since a lapse is no correction of what this operation started.
  if (policy.isPaced) account.pace = new Pace(tally, tables.get<StoredPace>(policy.pacePath, owner, now));
  return account;
}

/** Rules on the cost, and notes what could make room for it. */
export function judge({ tally, holds, previous, pace }: Account): void {
  const room = fits(tally);
  tally.verdict = tally.blockedUntil > tally.now ? 'blocked' : room ? 'fits' : 'short';
  if (room && tally.granted === 0) return;
  const algorithm = algorithmOf(tally);
  algorithm.foresee?.(tally, tally.operation.cost - algorithm.room(tally));
  pace?.foresee();
  if (!holds && !previous?.rare?.holds) return;
  tally.lapses = [
    ...(holds?.lapses(tally.now, false, algorithm.book && (tally.startedAt ?? Infinity)) ?? []),
    ...(previous?.rare?.holds?.lapses(tally.now, true, undefined) ?? []),
  ];
}

/** Charges `cost`, or gives it back when negative, and returns how much it moved. A follow-up gives `chargedAt`. */
export function moveCost({ tally, pace }: Account, cost: number, chargedAt: number | undefined): number {
  const algorithm = algorithmOf(tally);
  const moved = algorithm.move(tally, algorithm.book ? algorithm.book(tally, cost, chargedAt) : cost);
  pace?.book(cost);
  if (cost > 0 && chargedAt === undefined) algorithm.charged?.(tally);
  return moved;
}

/** Moves and saves. A move of nothing makes no key, which would start a counter's ttl and defeat `ifAbsent`. */
export function applyCost(account: Account, cost: number, chargedAt: number | undefined): number {
  const moved = moveCost(account, cost, chargedAt);
  if (moved !== 0 || account.tally.found || account.holds) save(account);
  return moved;
}

function expiryOf({ tally, cell, holds }: Account, own: number | undefined, as: JournalVerb | undefined): number {
  const { policy, chargedAt } = tally.operation;
  const { algorithm, ttlMs } = policy;
  if (own === undefined) {
    // A follow-up knows nothing of `ttl`, so only a change of its own shows that the counter no longer has one.
    if (ttlMs === 0 && chargedAt === undefined && !as) return Infinity;
    if (!cell && ttlMs > 0) tally.ttlEndsAt = tally.now + ttlMs;
    return cell?.expiresAt ?? tally.ttlEndsAt ?? Infinity;
  }
  const keepsLife = algorithm.expiryIs === 'shared' || (algorithm.expiryIs === 'stored' && own > tally.now);
  const expiresAt = Math.max(own, holds?.until ?? 0, cell && keepsLife ? cell.expiresAt : 0);
  if (algorithm.expiryIs === 'stored') tally.expiresAt = expiresAt;
  return expiresAt;
}

/** Writes the tally with the expiry that its rule and its holds give it, unless it has a later one, or removes it. */
export function save(account: Account, as?: JournalVerb): void {
  if (account.holds) account.tally.held = account.holds.total;
  if (account.holds?.size === 0) account.holds = undefined;
  const { tables, owner, tally, cell, holds } = account;
  const { period, part, refilledAt, startedAt, granted, entries, clearsAt } = tally;
  const { algorithm, keptMs, keepsBooks, listsPeriods } = tally.operation.policy;
  const pace = account.pace?.changed;
  if (pace) tables.set(tally.operation.policy.pacePath, owner, pace, false);
  const ends = algorithm.expiry(tally);
  const own = ends === undefined ? ends : ends + keptMs;
  const paid = account.split?.follow(own ?? 0, holds?.until ?? 0, account.job.verb === 'charge' && !as);
  if (keepsBooks) account.journalled = recordChange(account, own, as, paid);
  const expiresAt = expiryOf(account, own, as);
  const rare =
    holds || entries || granted > 0 || clearsAt !== undefined ? { granted, entries, clearsAt, holds } : undefined;
  tally.found = expiresAt > tally.now;
  if (!tally.found) {
    tables.delete(period.path, owner);
    account.cell = undefined;
  } else if (cell) {
    cell.value = tally.value;
    cell.part = part;
    cell.refilledAt = refilledAt;
    cell.startedAt = startedAt;
    cell.rare = rare;
    if (expiresAt !== cell.expiresAt) tables.expireAt(period.path, cell, expiresAt);
  } else {
    account.cell = {
      expiresAt,
      usedAt: 0,
      value: tally.value,
      capacity: algorithm.capacity(tally),
      part,
      refilledAt,
      startedAt,
      rare,
    };
    tables.set(period.path, owner, account.cell, algorithm.isStock, tally.operation.policy.path);
    if (listsPeriods) addPeriod(tables, owner, tally, expiresAt);
  }
}

/** Has the usage of this window and the one before start again from 0 at `clearsAt`. */
export function clearAt(account: Account, clearsAt: number): void {
  const { tally, previous } = account;
  if (tally.found || previous) tally.clearsAt = clearsAt;
  if (tally.found) save(account);
  if (previous) previous.rare = { granted: 0, entries: undefined, holds: undefined, ...previous.rare, clearsAt };
}
