/**
 * A reservation id says which keys hold what, so any process can close it in one call that declares them all.
 * It reads `r1.<terms>.<times>.<check>`, with `m1` for one made in memory during an outage. The holds are named after a
 * digest of the terms, so an id with other terms finds no hold.
 */

import { algorithmNamed } from '../algorithms/index.js';
import { invalid } from '../base/errors.js';
import { NODE_RUNTIME, type Runtime } from '../base/runtime.js';
import { parseLabel, parseMarks } from '../definitions/books.js';
import { keyFrom } from '../format/parse.js';
import { LONGEST } from '../input/duration.js';
import { digest } from '../input/key.js';
import { bound, MAX, wholeNumber } from '../input/values.js';
import { parseWindow } from '../input/window.js';
import type { IdempotencyRecord, Revival } from '../jobs/job.js';
import { checkLimitCount, keyOf, type Operation } from '../jobs/operation.js';
import { Policy, parseName } from '../jobs/policy.js';
import type { Tally } from '../jobs/tally.js';

export interface Reservation {
  /** In the order that they were given to `reserve`. */
  readonly operations: readonly Operation[];
  readonly ticket: string;
  readonly record: IdempotencyRecord | undefined;
  /** It was made in memory, during an outage. */
  readonly degraded: boolean;
  readonly label: string | undefined;
  readonly revival: Revival | undefined;
}

const ID: RegExp = /^(([rm])1\.([\w-]{1,100000})\.([\da-z_]{1,400}))\.([\w-]{8})$/;

function checkOf(body: string): string {
  return digest(body).slice(0, 8);
}

function pack({ policy, tag, member, cost, limit, lower, holdMs, settleWithinMs }: Operation): unknown[] {
  const { algorithm, name, window, burst, shadow, mustExist } = policy;
  const rare = { member: member || undefined, timeZone: window?.timeZone, anchor: window?.anchor, burst };
  const flags = { shadow: shadow || undefined, mustExist: mustExist || undefined };
  const books = {
    settleWithinMs,
    retainMs: policy.retainMs || undefined,
    journal: policy.journal || undefined,
    notifyAt: policy.marks?.map(({ given }) => given),
  };
  return [
    algorithm.name,
    name,
    window?.name,
    tag,
    cost,
    String(limit),
    String(lower),
    holdMs,
    { ...rare, ...flags, ...books },
  ];
}

function ownerText(text: unknown): string {
  if (typeof text === 'string' && /^[\w.@%#(),/~-]*$/.test(text)) return text;
  throw new Error('not an encoded key');
}

function unpack(packed: unknown[], chargedAt: number): Operation {
  const [kind, name, window, tag, cost, limit, lower, holdMs, more] = packed;
  const {
    member = '',
    timeZone,
    anchor,
    burst,
    shadow,
    mustExist,
    settleWithinMs,
    retainMs,
    journal,
    notifyAt,
  } = more as Record<string, unknown>;
  const algorithm = algorithmNamed(kind);
  if (!algorithm) throw new Error('not an algorithm');
  const policy = new Policy({
    algorithm,
    name: parseName(name),
    window:
      window === null ? undefined : parseWindow({ window, timeZone, anchor: anchor && new Date(anchor as number) }),
    burst: burst === undefined ? undefined : wholeNumber('burst', burst, 1, MAX),
    holdMs: wholeNumber('hold', holdMs, 1, MAX),
    shadow: shadow === true,
    mustExist: mustExist === true,
    retainMs: retainMs === undefined ? 0 : wholeNumber('retain', retainMs, 1, LONGEST),
    journal: journal === true && retainMs !== undefined,
    marks: parseMarks(notifyAt, algorithm),
  });
  // A time that no calendar can name must fail here, not in a batch that it shares with other jobs.
  policy.periodAt(wholeNumber('time', chargedAt, 0, 1e14));
  const owner = { tag: ownerText(tag || undefined), member: ownerText(member) };
  return {
    policy,
    key: keyFrom(keyOf(owner)),
    ...owner,
    settleWithinMs: settleWithinMs === undefined ? undefined : wholeNumber('settleWithin', settleWithinMs, 1, LONGEST),
    cost: wholeNumber('cost', cost, 0, MAX),
    limit: bound('limit', limit, -MAX, Infinity),
    lower: bound('lower', lower, -MAX, -Infinity),
    holdMs: policy.holdMs,
    chargedAt,
  };
}

/** Across slots, the first entry's slot rules on a reservation. That is stock, whose key outlasts any window. */
export function stockFirst(operations: readonly Operation[]): Operation[] {
  return operations.toSorted((a, b) => Number(b.policy.algorithm.isStock) - Number(a.policy.algorithm.isStock));
}

/** The order in which entries are taken to have been given, unless the terms have another. */
function stockLast(operations: readonly Operation[]): Operation[] {
  return operations.toSorted((a, b) => Number(a.policy.algorithm.isStock) - Number(b.policy.algorithm.isStock));
}

/** No two calls return the same. */
export function newTicket(runtime: Runtime): string {
  return runtime.randomBytes(12).toString('base64url');
}

/** The part of an id that is known before the charge. No two calls return the same. */
export function termsOf(
  given: readonly Operation[],
  record: IdempotencyRecord | undefined,
  label: string | undefined,
  runtime: Runtime = NODE_RUNTIME,
): string {
  const packed = stockFirst(given);
  const terms: unknown[] = [
    newTicket(runtime),
    packed.map(pack),
    record && [
      record.tag,
      record.id,
      record.ttlMs,
      ...(given.some(({ settleWithinMs }) => settleWithinMs) ? [record.fingerprint] : []),
    ],
  ];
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

/** When each entry was charged, in the order that an id has them. */
export function timesOf(reserved: readonly Operation[], tallies: readonly Tally[]): number[] {
  return stockFirst(reserved).map((each) => tallies.find(({ operation }) => operation === each)?.now ?? 0);
}

/** `times` says when each operation was charged, stock first. */
export function reservationId(terms: string, times: readonly number[], degraded: boolean): string {
  const distinct = new Set(times).size === 1 ? times.slice(0, 1) : times;
  const body = `${degraded ? 'm' : 'r'}1.${terms}.${distinct.map((time) => time.toString(36)).join('_')}`;
  return `${body}.${checkOf(body)}`;
}

export function parseReservation(id: unknown): Reservation {
  try {
    const [, body = '', origin, terms = '', timesText = '', check] = ID.exec((id as string).trim()) ?? [];
    if (check !== checkOf(body)) throw new Error('not whole');
    const [, packed, once, order, label] = JSON.parse(Buffer.from(terms, 'base64url').toString()) as [
      string,
      unknown[][],
      unknown[] | null,
      number[]?,
      unknown?,
    ];
    checkLimitCount(packed);
    const times = timesText.split('_').map((time) => Number.parseInt(time, 36));
    return {
      operations: inGivenOrder(
        packed.map((operation, index) => unpack(operation, times[index] ?? (times[0] as number))),
        order,
      ),
      ticket: digest(terms),
      record: once
        ? {
            tag: ownerText(once[0] || undefined),
            id: ownerText(once[1]),
            ttlMs: wholeNumber('ttl', once[2], 1, MAX),
            fingerprint: typeof once[3] === 'string' ? once[3] : '',
          }
        : undefined,
      label: parseLabel(label),
      revival: once?.[3] ? { memo: terms, times } : undefined,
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
