/** The idempotency record of one job. Twin of lua/lib/record.lua. */

import type { IdempotencyRecord, Job, Outcome, Replay, Tally } from '@tallygate/core';
import type { Entry, Tables } from './tables.js';

interface StoredRecord extends Entry, Replay {
  readonly fingerprint: string;
}

/** No limit has this path. */
const PATH: string = 'records';

function ownRecord(tables: Tables, { record, ticket }: Job, now: number): StoredRecord | undefined {
  const stored = record && tables.get<StoredRecord>(PATH, record.id, now);
  return stored?.ticket === ticket ? stored : undefined;
}

/** The answer to a charge that was made before. */
export function replayOf(
  tables: Tables,
  record: IdempotencyRecord,
  tallies: readonly Tally[],
  now: number,
): Outcome | undefined {
  const replay = tables.get<StoredRecord>(PATH, record.id, now);
  return replay && { status: replay.fingerprint === record.fingerprint ? 'replayed' : 'mismatch', tallies, replay };
}

export function remember(
  tables: Tables,
  { record, ticket, memo = '', times, operations }: Job,
  first: Tally | undefined,
  now: number,
): void {
  if (!record) return;
  const { fingerprint, id, ttlMs } = record;
  const { value = 0, applied = 0 } = first ?? {};
  const stored: StoredRecord = {
    expiresAt: now + ttlMs,
    usedAt: 0,
    ticket,
    fingerprint,
    memo,
    chargedAt: now,
    times: times?.split(',').map(Number),
    value,
    applied,
  };
  tables.set(PATH, id, stored, false, PATH + operations.map(({ policy }) => policy.path).join(''));
}

/** A reservation is remembered only while it is open, until it is paid. Then its record has its whole time from that on. */
function isPaid({ expiresAt, chargedAt }: StoredRecord, { ttlMs }: IdempotencyRecord): boolean {
  return expiresAt - chargedAt >= ttlMs;
}

export function isPaidByAnother(tables: Tables, { record, ticket }: Job, now: number): boolean {
  const stored = record && tables.get<StoredRecord>(PATH, record.id, now);
  return !!stored && stored.ticket !== ticket && isPaid(stored, record);
}

/** One that is paid late has lost its record with its hold, or to a retry that can now no longer be paid. */
export function payRecord(tables: Tables, job: Job, isLate: boolean, now: number): void {
  if (!job.record) return;
  const own = ownRecord(tables, job, now);
  if (own) tables.expireAt(PATH, own, Math.max(own.expiresAt, now + job.record.ttlMs));
  else if (isLate || tables.get(PATH, job.record.id, now)) remember(tables, job, undefined, now);
}

export function renewRecord(tables: Tables, job: Job, holdMs: number, now: number): void {
  const own = ownRecord(tables, job, now);
  if (own && job.record && !isPaid(own, job.record))
    tables.expireAt(PATH, own, now + Math.min(job.record.ttlMs, holdMs));
}

export function forgetRecord(tables: Tables, job: Job, now: number): void {
  if (ownRecord(tables, job, now) && job.record) tables.delete(PATH, job.record.id);
}
