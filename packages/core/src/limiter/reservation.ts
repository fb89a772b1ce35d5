/**
 * A reservation id says which keys hold what, so any process can close it in one call that declares them all.
 * It reads `r1.<terms>.<times>.<check>`, with `m1` for one made in memory during an outage. The holds are named after a
 * digest of the terms, so an id with other terms finds no hold. A retry gets the first call's terms, so if it gave the
 * entries in another order, that follows the times.
 */

import { invalid } from '../base/errors.js';
import type { Runtime } from '../base/runtime.js';
import { parseLabel } from '../definitions/books.js';
import { digest } from '../input/key.js';
import { MAX, wholeNumber } from '../input/values.js';
import type { IdempotencyRecord } from '../jobs/job.js';
import { checkLimitCount, type Operation, sharesUsage } from '../jobs/operation.js';
import type { Replay } from '../jobs/outcome.js';
import type { Tally } from '../jobs/tally.js';
import { fingerprintOf, isSpread } from './idempotency.js';
import { ownerText, pack, unpack } from './packed.js';

export interface Reservation {
  /** In the order that they were given to `reserve`. */
  readonly operations: readonly Operation[];
  readonly ticket: string;
  readonly record: IdempotencyRecord | undefined;
  /** It was made in memory, during an outage. */
  readonly degraded: boolean;
  readonly label: string | undefined;
  /** The terms and the times, from which a late settlement writes the record again. */
  readonly memo: string;
  readonly times: string;
}

type Terms = [nonce: string, packed: unknown[][], record: unknown[] | null, order?: number[], label?: unknown];

const ID: RegExp = /^(([rm])1\.([\w-]{1,100000})\.([\da-z_]{1,400}))\.([\w-]{8})$/;

function checkOf(body: string): string {
  return digest(body).slice(0, 8);
}

/** Across slots, the first entry's slot decides on a reservation. That is stock, whose key outlasts any window. */
export function stockFirst(operations: readonly Operation[]): Operation[] {
  return operations.toSorted((a, b) => Number(b.policy.algorithm.isStock) - Number(a.policy.algorithm.isStock));
}

/** The order in which the entries of an id were given, unless it has another. */
function stockLast(operations: readonly Operation[]): Operation[] {
  return operations.toSorted((a, b) => Number(a.policy.algorithm.isStock) - Number(b.policy.algorithm.isStock));
}

/** No two calls return the same. */
export function newTicket(runtime: Runtime): string {
  return runtime.randomBytes(12).toString('base64url');
}

/** The record's terms are stored in the record, so they leave out what the entries tell. */
function packRecord(record: IdempotencyRecord, given: readonly Operation[]): unknown[] {
  const { tag, id, ttlMs, fingerprint } = record;
  if (record.isSpread && !isSpread(given, tag)) return [tag, id, ttlMs, fingerprint, 1];
  const isPlain = fingerprint === fingerprintOf(given) && !given.some(({ settleWithinMs }) => settleWithinMs);
  return isPlain ? [tag, id, ttlMs] : [tag, id, ttlMs, fingerprint];
}

function unpackRecord(packed: readonly unknown[], operations: readonly Operation[]): IdempotencyRecord {
  const [given, id, ttlMs, fingerprint, spread] = packed;
  const tag = ownerText(given || undefined);
  return {
    tag,
    id: ownerText(id),
    ttlMs: wholeNumber('ttl', ttlMs, 1, MAX),
    fingerprint: typeof fingerprint === 'string' ? fingerprint : fingerprintOf(operations),
    isSpread: spread === 1 || isSpread(operations, tag),
  };
}

/** The part of an id that is known before the charge. No two calls return the same. */
export function termsOf(
  given: readonly Operation[],
  record: IdempotencyRecord | undefined,
  label: string | undefined,
  runtime: Runtime,
): string {
  const packed = stockFirst(given);
  const terms: unknown[] = [newTicket(runtime), packed.map(pack), record && packRecord(record, given)];
  const reordered = stockLast(given).some((each, index) => each !== given[index]);
  if (reordered || label) terms.push(given.map((each) => packed.indexOf(each)));
  if (label) terms.push(label);
  return Buffer.from(JSON.stringify(terms)).toString('base64url');
}

function inGivenOrder(packed: readonly Operation[], order: readonly number[] | undefined): Operation[] {
  if (!order) return stockLast(packed);
  const given = [...new Set(order)].flatMap((index) => packed[index] ?? []);
  if (given.length !== packed.length) throw new Error('not an order');
  return given;
}

/** When each entry was charged, in the order that an id has them, or 0 for one that has no tally. */
export function timesOf(reserved: readonly Operation[], tallies: readonly Tally[]): number[] {
  return stockFirst(reserved).map((each) => tallies.find(({ operation }) => operation === each)?.now ?? 0);
}

function idOf(terms: string, numbers: readonly number[], degraded: boolean): string {
  const body = `${degraded ? 'm' : 'r'}1.${terms}.${numbers.map((number) => number.toString(36)).join('_')}`;
  return `${body}.${checkOf(body)}`;
}

/** `times` says when each operation was charged, stock first. */
export function reservationId(terms: string, times: readonly number[], degraded: boolean): string {
  return idOf(terms, new Set(times).size === 1 ? times.slice(0, 1) : times, degraded);
}

/** The id for a retry, which gave the entries as `retried`. */
export function replayedId(replay: Replay, retried: readonly Operation[], degraded: boolean): string {
  const { memo, chargedAt, times = [chargedAt] } = replay;
  const id = reservationId(memo, times, degraded);
  if (retried.length < 2) return id;
  const first = parseReservation(id).operations;
  const given = retried.flatMap((each) => first.find((other) => sharesUsage(each, other)) ?? []);
  if (given.length !== first.length || given.every((each, index) => each === first[index])) return id;
  const packed = stockFirst(first);
  const order = given.map((each) => packed.indexOf(each));
  return idOf(memo, [...packed.map(({ chargedAt = 0 }) => chargedAt), ...order], degraded);
}

export function parseReservation(id: unknown): Reservation {
  try {
    const [, body = '', origin, terms = '', numbersText = '', check] = ID.exec((id as string).trim()) ?? [];
    if (check !== checkOf(body)) throw new Error('not whole');
    const [, packed, once, order, label] = JSON.parse(Buffer.from(terms, 'base64url').toString()) as Terms;
    checkLimitCount(packed);
    const numbers = numbersText.split('_').map((number) => Number.parseInt(number, 36));
    const [times, retried] = [numbers.slice(0, packed.length), numbers.slice(packed.length)];
    const operations = packed.map((operation, index) => unpack(operation, times[index] ?? (times[0] as number)));
    if (operations.some(({ cost, holdMs }) => cost < 0 || holdMs === 0)) throw new Error('not a hold');
    return {
      operations: inGivenOrder(operations, retried.length > 0 ? retried : order),
      ticket: digest(terms),
      record: once ? unpackRecord(once, operations) : undefined,
      label: parseLabel(label),
      memo: terms,
      times: times.join(),
      degraded: origin === 'm',
    };
  } catch {
    throw invalid(
      'reservationId',
      id,
      'is not valid: pass the reservationId of an allowed decision, whole',
      'INVALID_RESERVATION',
    );
  }
}
