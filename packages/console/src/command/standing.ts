/** How a key stands against each published limit. The limiter's own rules say so, from values that are only read. */
import {
  algorithmNamed,
  createOperation,
  type DecodedKey,
  decodeKey,
  emptyTally,
  fits,
  overridden,
  Policy,
  type Reason,
  refusalOf,
  statusOf,
  type Tally,
} from '@tallygate/core';
import { type Entry, hasEnded, lapsedOf } from './entry.js';
import { amount, type Column, label, roughly, table } from './format.js';
import type { InForce } from './overrides.js';
import { type Published, varies } from './published.js';
import { showKey } from './subject.js';

/** As `--json` prints it. */
export interface Standing {
  readonly key: DecodedKey;
  readonly partition: DecodedKey | undefined;
  readonly name: string;
  readonly window: string | undefined;
  /** A limit has `used`, and a counter `value`. */
  readonly used?: number;
  readonly value?: number;
  /** With any grant and override, or a counter's upper bound. Null where it differs between calls. */
  readonly limit: number | 'Infinity' | null;
  /** A counter's lower bound, if that is below zero. */
  readonly lower?: number;
  /** Whether a cost of 1 has room. Null where that depends on a limit that is not known. */
  readonly allowed: boolean | null;
  readonly reason?: Reason;
  readonly retryAfterMs?: number | null;
  readonly banned?: true;
  readonly shadow?: true;
}

/** The value once its lapsed holds have come back. */
function presentValue(entry: Entry | undefined, isStock: boolean): number {
  if (!entry?.cell) return 0;
  return isStock ? entry.cell.value + lapsedOf(entry) : Math.max(0, entry.cell.value - lapsedOf(entry));
}

function tallyOf(group: readonly Entry[], definition: Published, overrides: InForce): Tally | undefined {
  const [{ key, now }] = group as [Entry];
  const { window, name } = key.place;
  const algorithm = algorithmNamed(definition.algorithm);
  if (!algorithm || group.some(({ corrupt }) => corrupt)) return undefined;
  const values = group.filter((each) => !each.key.place.isBlock);
  const current = values.findLast((each) => !hasEnded(each));
  const span = window?.lengthMs ? window.spanAt(now) : { start: now, end: current?.resetAt ?? Infinity };
  const previous = values.find((each) => algorithm.keys.readsPrevious && each.key.place.end === span.start);

  const policy = new Policy({ name, algorithm, window, burst: definition.burst });
  const lower = definition.lower ?? (algorithm.isStock ? -Infinity : 0);
  const limit = definition.limit ?? Infinity;
  const plain = { ...createOperation(policy, key.id, undefined, 1, 0, lower), limit };
  const operation = overridden(plain, overrides.covering([key.id]), now, () => undefined);
  const { granted = 0, part = 0, refilledAt, startedAt, clearsAt, expiresAt } = current?.cell ?? {};
  const lockedUntil = group.find((each) => each.key.place.isBlock)?.resetAt ?? 0;
  const tally: Tally = {
    ...emptyTally(operation, { ...span, path: key.place.path, previousPath: undefined }, now),
    ...{ granted, part, refilledAt, startedAt, clearsAt, expiresAt },
    value: presentValue(current, algorithm.isStock),
    previous: presentValue(previous, false),
    previousRefilledAt: previous?.cell?.refilledAt,
    entries: current?.log,
    lapses: current?.holds?.map(({ lapsesAt, amount }) => ({ at: lapsesAt, amount, previous: false })),
    // An allow-list is not locked out.
    blockedUntil: Math.max(
      operation.bannedUntil ?? 0,
      operation.isOverridden && operation.limit === Infinity ? 0 : lockedUntil,
    ),
  };
  // An unknown rate would fill a bucket at once.
  if (operation.limit < Infinity) algorithm.refresh(tally);
  algorithm.foresee?.(tally, 1 - algorithm.room(tally));
  tally.verdict = tally.blockedUntil > now ? 'blocked' : fits(tally) ? 'fits' : 'short';
  return tally;
}

function standingOf(group: readonly Entry[], overrides: InForce): Standing[] {
  const [{ key, definition }] = group as [Entry];
  const tally = definition && tallyOf(group, definition, overrides);
  if (!tally) return [];
  const { operation, verdict } = tally;
  const { isStock } = operation.policy.algorithm;
  const isKnown = !varies(definition, 'burst') && (!varies(definition, 'limit') || operation.isOverridden === true);
  const status = statusOf(tally);
  const limit = isStock ? operation.limit : status.limit;
  return [
    {
      key: decodeKey(key.id),
      partition: key.partition === undefined ? undefined : decodeKey(key.partition),
      name: key.place.name,
      window: definition.window,
      ...(isStock ? { value: tally.value } : { used: status.used }),
      limit: !isKnown ? null : limit === Infinity ? 'Infinity' : limit,
      ...((definition.lower ?? 0) < 0 && { lower: definition.lower }),
      allowed: verdict !== 'blocked' && (isStock ? varies(definition, 'lower') : !isKnown) ? null : verdict === 'fits',
      ...(verdict !== 'fits' && (isKnown || verdict === 'blocked' || isStock) && refusalOf([tally])),
      ...(operation.bannedUntil !== undefined && { banned: true }),
      ...(definition.shadow && { shadow: true }),
    },
  ];
}

/** One for each key and published limit that `entries` are of. */
export function standingsOf(entries: readonly Entry[], overrides: InForce): Standing[] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) {
    const { id, partition, sharded, place } = entry.key;
    const identity = JSON.stringify([id, partition, sharded, place.name, place.window?.name, place.layout.suffix]);
    groups.set(identity, [...(groups.get(identity) ?? []), entry]);
  }
  return [...groups.values()].flatMap((group) => standingOf(group, overrides));
}

function describeFigures({ used, value = 0, limit, lower, banned }: Standing): string {
  if (value < 0) return `${amount(-value)}${lower === undefined ? '' : ` of ${amount(-lower)}`} overdrawn`;
  const of = limit === null ? ' of ?' : limit === 'Infinity' || banned ? '' : ` of ${amount(limit)}`;
  return used === undefined ? `${amount(value)}${of} left` : `${amount(used)}${of} used`;
}

function describeVerdict({ allowed, reason, banned, shadow, retryAfterMs, used }: Standing): string {
  if (allowed !== false) return allowed ? 'allowed' : 'unknown, since the limit differs between calls';
  const spent = used === undefined ? 'none is left' : 'the limit is spent';
  const why = banned
    ? 'banned'
    : reason === 'blocked'
      ? 'locked out'
      : reason === 'exhausted'
        ? spent
        : 'the limit is 0';
  const wait = retryAfterMs ? `; room in ${roughly(retryAfterMs)}` : '';
  return `${shadow ? 'allowed in shadow, but' : 'REFUSED:'} ${why}${wait}`;
}

const COLUMNS: readonly Column<Standing>[] = [
  { title: 'KEY', text: ({ key }) => showKey(key) },
  { title: 'PARTITION', text: ({ partition }) => (partition === undefined ? '' : showKey(partition)) },
  { title: 'NAME', text: ({ name }) => label(name) },
  { title: 'WINDOW', text: ({ window }) => (window ? label(window) : '') },
  { title: 'STANDING', right: true, text: describeFigures },
  { title: 'NEXT CALL', text: describeVerdict },
];

export function standingTable(standings: readonly Standing[]): string[] {
  return standings.length > 0 ? table(COLUMNS, standings) : [];
}
