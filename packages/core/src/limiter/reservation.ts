/**
 * A reservation id says which keys hold what, so any process can close it in one call that declares them all.
 * It reads `r1.<terms>.<times>.<check>`, with `m1` for one made in memory during an outage. The holds are named after a
 * digest of the terms, so an id with other terms finds no hold.
 */
import { randomBytes } from 'node:crypto';
import { invalid } from '../model/errors.js';
import { bound, MAX, oneOf, wholeNumber } from '../model/input.js';
import type { Job, Once, Operation } from '../model/job.js';
import { digest } from '../model/key.js';
import { checkLimitCount } from '../model/operation.js';
import { ALGORITHMS, Policy, parseName } from '../model/policy.js';
import { parseWindow } from '../model/window.js';

export type Reservation = Pick<Job, 'operations' | 'ticket' | 'once'> & { readonly degraded: boolean };

const ID: RegExp = /^(([rm])1\.([\w-]{1,100000})\.([\da-z_]{1,400}))\.([\w-]{8})$/;

function checkOf(body: string): string {
  return digest(body).slice(0, 8);
}

function pack({ policy, tag, member, cost, limit, lower, holdMs }: Operation): unknown[] {
  const { kind, name, window, burst, shadow, mustExist } = policy;
  const rare = { member: member || undefined, timeZone: window?.timeZone, anchor: window?.anchor, burst };
  const flags = { shadow: shadow || undefined, mustExist: mustExist || undefined };
  return [kind, name, window?.name, tag, cost, String(limit), String(lower), holdMs, { ...rare, ...flags }];
}

function ownerText(text: unknown): string {
  if (typeof text === 'string' && /^[\w.@%#(),/~-]*$/.test(text)) return text;
  throw new Error('not an encoded key');
}

function unpack(packed: unknown[], chargedAt: number): Operation {
  const [kind, name, window, tag, cost, limit, lower, holdMs, more] = packed;
  const { member = '', timeZone, anchor, burst, shadow, mustExist } = more as Record<string, unknown>;
  const policy = new Policy({
    kind: oneOf('kind', kind, [...ALGORITHMS, 'counter']),
    name: parseName(name),
    window:
      window === null ? undefined : parseWindow({ window, timeZone, anchor: anchor && new Date(anchor as number) }),
    burst: burst === undefined ? undefined : wholeNumber('burst', burst, 1, MAX),
    holdMs: wholeNumber('hold', holdMs, 1, MAX),
    shadow: shadow === true,
    mustExist: mustExist === true,
  });
  // A time that no calendar can name must fail here, not in a batch that it shares with other jobs.
  policy.periodAt(wholeNumber('time', chargedAt, 0, 1e14));
  return {
    policy,
    tag: ownerText(tag || undefined),
    member: ownerText(member),
    cost: wholeNumber('cost', cost, 0, MAX),
    limit: bound('limit', limit, -MAX, Infinity),
    lower: bound('lower', lower, -MAX, -Infinity),
    holdMs: policy.holdMs,
    chargedAt,
  };
}

/** The part of an id that is known before the charge. No two calls return the same. */
export function termsOf(operations: readonly Operation[], once: Once | undefined): string {
  const terms = [randomBytes(12).toString('base64url'), operations.map(pack), once && [once.tag, once.id, once.ttlMs]];
  return Buffer.from(JSON.stringify(terms)).toString('base64url');
}

/** `times` says when each operation was charged. */
export function reservationId(terms: string, times: readonly number[], degraded: boolean): string {
  const distinct = new Set(times).size === 1 ? times.slice(0, 1) : times;
  const body = `${degraded ? 'm' : 'r'}1.${terms}.${distinct.map((time) => time.toString(36)).join('_')}`;
  return `${body}.${checkOf(body)}`;
}

export function parseReservation(id: unknown): Reservation {
  try {
    const [, body = '', origin, terms = '', timesText = '', check] = ID.exec((id as string).trim()) ?? [];
    if (check !== checkOf(body)) throw new Error('not whole');
    const [, packed, once] = JSON.parse(Buffer.from(terms, 'base64url').toString()) as [
      string,
      unknown[][],
      unknown[] | null,
    ];
    checkLimitCount(packed);
    const times = timesText.split('_').map((time) => Number.parseInt(time, 36));
    return {
      operations: packed.map((operation, index) => unpack(operation, times[index] ?? (times[0] as number))),
      ticket: digest(terms),
      once: once
        ? {
            tag: ownerText(once[0] || undefined),
            id: ownerText(once[1]),
            ttlMs: wholeNumber('ttl', once[2], 1, MAX),
            fingerprint: '',
          }
        : undefined,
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
