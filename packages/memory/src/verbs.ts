/** What each verb does. Twin of lua/verbs. */

import {
  type AdjustJob,
  algorithmOf,
  beside,
  isClosed,
  isMissing,
  isNoted,
  type Job,
  MAX,
  type Outcome,
  onlyReads,
  type PlainJob,
  type RefundJob,
  refuses,
  type SpendJob,
  splitPathsOf,
  type Tally,
} from '@tallygate/core';
import { type Account, applyCost, judge, moveCost, openAccount, save } from './account.js';
import { strike, unblock } from './blocks.js';
import { append, readPage, recordRefusal } from './books.js';
import { Holds } from './holds.js';
import { writeNote } from './notes.js';
import { changePacks } from './packs.js';
import { listPeriods } from './periods.js';
import { forgetRecord, remember, replayOf } from './record.js';
import { onReservation } from './reservation.js';
import { readSplit } from './split.js';
import type { Tables } from './tables.js';
import { forgetTrace, isTraced, writeTrace } from './traces.js';

function openAll(tables: Tables, job: Job, now: number): Account[] {
  const writes = !onlyReads(job);
  return job.operations.map((operation) => openAccount(tables, job, operation, now, writes));
}

function tallyOf({ tally }: Account): Tally {
  return tally;
}

function outcomeOf(accounts: readonly Account[], ok: boolean): Outcome {
  return { status: ok ? 'ok' : 'refused', tallies: accounts.map(tallyOf) };
}

function allFit(accounts: readonly Account[]): boolean {
  let fit = true;
  for (const account of accounts) {
    judge(account);
    if (refuses(account.tally)) fit = false;
  }
  return fit;
}

function isTaken({ tally: { verdict, operation } }: Account): boolean {
  return verdict === 'fits' && (operation.cost !== 0 || operation.holdMs > 0);
}

/** Throws, before anything is written, unless the store can take the accounts that are `written` and `extra` more keys. */
function makeRoom(
  tables: Tables,
  accounts: readonly Account[],
  written: (account: Account) => boolean,
  extra: number,
  now: number,
  mark: number,
): void {
  let count = extra;
  let forStock = false;
  for (const account of accounts) {
    const { tally, cell, job } = account;
    if (!written(account)) continue;
    if (isNoted(tally.operation, job)) count++;
    if (isTraced(tally.operation) && !account.holds) count++;
    if (account.pace?.isNew) count++;
    if (account.split?.isNew) count++;
    if (cell) continue;
    if (tally.operation.policy.listsPeriods) count++;
    count += tally.operation.policy.keepsBooks ? 2 : 1;
    forStock ||= algorithmOf(account.tally).isStock;
  }
  if (count > 0) tables.makeRoom(count, now, mark, forStock);
}

function take(account: Account, job: SpendJob): void {
  const { tally, tables } = account;
  const { operation, now } = tally;
  const clamps = job.verb === 'clamp' && operation.cost < 0;
  const cost = clamps ? 0 - Math.max(0, Math.min(-operation.cost, algorithmOf(tally).room(tally))) : operation.cost;
  if (operation.holdMs > 0) {
    const { ticket = '' } = job;
    account.holds ??= new Holds();
    account.holds.add(ticket, cost, now, now + operation.holdMs, job.label);
    writeTrace(tables, tally, ticket, { lapsesAt: now + operation.holdMs });
    if (isNoted(operation, job)) writeNote(tables, tally, ticket, { cost, lapsesAt: now + operation.holdMs });
  }
  tally.applied = applyCost(account, cost, undefined);
}

function spend(tables: Tables, job: SpendJob, now: number): Outcome {
  const mark = tables.uses;
  const accounts = openAll(tables, job, now);
  const replay = job.record && replayOf(tables, job.record, accounts.map(tallyOf), now);
  if (replay) return replay;
  const ok =
    job.verb === 'clamp' ? !isMissing(tallyOf(accounts[0] as Account)) : allFit(accounts) && job.verb === 'charge';
  for (const account of accounts) {
    const { tally, pace } = account;
    if (isClosed(tally.period)) continue;
    // To be held back by its pace alone is neither the end of the allowance nor an offence.
    if (tally.verdict !== 'short' || (pace && tally.operation.cost <= algorithmOf(tally).room(tally))) continue;
    recordRefusal(account);
    strike(account, mark);
  }
  if (!ok) return outcomeOf(accounts, false);

  makeRoom(tables, accounts, isTaken, job.record ? 1 : 0, now, mark);
  for (const account of accounts) if (isTaken(account)) take(account, job);
  if (job.record) remember(tables, job, accounts[0]?.tally, now);
  return outcomeOf(accounts, true);
}

function refund(tables: Tables, job: RefundJob, now: number): Outcome {
  const { ticket = '' } = job;
  const accounts = openAll(tables, job, now);
  for (const account of accounts) {
    const { tally, holds } = account;
    const { cost, holdMs, chargedAt, opened } = tally.operation;
    if (!tally.found || (holdMs > 0 && !holds?.find(ticket, now))) continue;
    if (holdMs > 0) {
      holds?.remove(ticket);
      forgetTrace(tables, tally, ticket);
    }
    tally.applied = moveCost(account, -cost, chargedAt);
    if (opened && tally.value === 0 && tally.granted === 0) tally.startedAt = undefined;
    save(account);
  }
  forgetRecord(tables, job, now);
  return outcomeOf(accounts, true);
}

/** Returns whether the account is to be saved. */
function adjustOne(account: Account, { verb, includesHeld }: AdjustJob): boolean {
  const { tally } = account;
  const { operation, held = 0, now } = tally;
  if (verb === 'release')
    return moveCost(account, -Math.max(0, Math.min(operation.cost, tally.value - held)), now) !== 0;
  if (verb === 'grant') {
    tally.granted = Math.max(0, Math.min(tally.granted + operation.cost, MAX));
    // A grant needs a window to last for, and a charge of nothing starts one.
    if (tally.granted > 0) moveCost(account, 0, undefined);
  } else tally.value = Math.max(operation.cost - (includesHeld ? held : 0), -MAX);
  return true;
}

function adjust(tables: Tables, job: AdjustJob, now: number): Outcome {
  const mark = tables.uses;
  const accounts = openAll(tables, job, now);
  const replay = job.record && replayOf(tables, job.record, accounts.map(tallyOf), now);
  if (replay) return replay;
  if (job.verb === 'create' && accounts.some(({ cell }) => cell)) return outcomeOf(accounts, false);
  makeRoom(tables, accounts, () => job.verb !== 'release', job.record ? 1 : 0, now, mark);
  for (const account of accounts) if (adjustOne(account, job)) save(account);
  remember(tables, job, undefined, now);
  return outcomeOf(accounts, true);
}

function reset(tables: Tables, job: PlainJob, now: number): Outcome {
  for (const operation of job.operations) {
    const { policy, tag, member } = operation;
    const { path, previousPath, end } = policy.periodAt(operation.chargedAt ?? now);
    // Opening a counter shows whether it is stored in shards.
    const account =
      policy.journal || policy.algorithm.isStock ? openAccount(tables, job, operation, now, false) : undefined;
    if (account?.journalled) {
      const split = readSplit(tables, account.owner, path, now);
      const paid = split && { rollover: 0 - split.rollover, credits: 0 - split.credits, overage: 0 - split.overage };
      append(account, -account.journalled, 0, end < Infinity ? end + policy.keptMs : undefined, undefined, paid);
    }
    const paths = [path, previousPath, policy.blockPath, policy.pacePath, beside(path, 'marks'), beside(path, 'holds')];
    if (previousPath) paths.push(beside(previousPath, 'holds'));
    for (const each of [...paths, ...splitPathsOf(path)]) if (each) tables.delete(each, tag + member);
  }
  return { status: 'ok', tallies: [] };
}

export function runJob(tables: Tables, job: Job, now: number): Outcome {
  switch (job.verb) {
    case 'charge':
    case 'clamp':
    case 'refuse':
      return spend(tables, job, now);
    case 'peek': {
      const accounts = openAll(tables, job, now);
      return outcomeOf(accounts, allFit(accounts));
    }
    case 'refund':
      return refund(tables, job, now);
    case 'settle':
    case 'cancel':
    case 'keep':
    case 'amend':
      return onReservation(tables, job, now);
    case 'grant':
    case 'release':
    case 'set':
    case 'create':
      return adjust(tables, job, now);
    case 'reset':
      return reset(tables, job, now);
    case 'unblock': {
      const accounts = openAll(tables, job, now);
      for (const account of accounts) unblock(account);
      return outcomeOf(accounts, true);
    }
    case 'journal': {
      const accounts = openAll(tables, job, now);
      return { ...outcomeOf(accounts, true), page: readPage(accounts[0] as Account, job) };
    }
    case 'periods':
    case 'packs': {
      const accounts = openAll(tables, job, now);
      const { owner, tally, split } = accounts[0] as Account;
      const listed =
        job.verb === 'packs' ? { packs: split?.wallet?.packs } : { spans: listPeriods(tables, owner, tally) };
      return { ...outcomeOf(accounts, true), ...listed };
    }
    case 'add-pack':
    case 'revoke-pack': {
      const mark = tables.uses;
      return changePacks(openAll(tables, job, now)[0] as Account, job, mark);
    }
    default:
      throw new TypeError(`${job.verb} is a step of the Redis store's own`);
  }
}
