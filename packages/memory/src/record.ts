/** The idempotency record of one job. Twin of lua/lib/record.lua. */

import type { IdempotencyRecord, Job, Outcome, Replay, Revival, Tally } from '@tallygate/core';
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
  { record, ticket, memo = '', operations }: Job,
  first: Tally | undefined,
  now: number,
  times?: readonly number[],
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
    times,
    value,
    applied,
  };
  tables.set(PATH, id, stored, false, PATH + operations.map(({ policy }) => policy.path).join(''));
}

/** A reservation is remembered only while it is open, until it is settled or kept. */
export function extendRecord(tables: Tables, job: Job, now: number): void {
  const stored = ownRecord(tables, job, now);
  if (stored && job.record) tables.expireAt(PATH, stored, Math.max(stored.expiresAt, now + job.record.ttlMs));
}

/** The record lapsed with the hold, and the charge that it stood for has been made after all. */
export function reviveRecord(tables: Tables, job: Job, { memo, times }: Revival, now: number): void {
  if (!job.record || tables.get(PATH, job.record.id, now)) extendRecord(tables, job, now);
  else remember(tables, { ...job, memo }, undefined, now, times);
}

export function renewRecord(tables: Tables, job: Job, now: number): void {
  const stored = ownRecord(tables, job, now);
  if (stored && job.record) tables.expireAt(PATH, stored, now + job.record.ttlMs);
}

export function forgetRecord(tables: Tables, job: Job, now: number): void {
  if (ownRecord(tables, job, now) && job.record) tables.delete(PATH, job.record.id);
}
