/** All that is known of one key. It reads that key's own values by their names, so it scans nothing. */
import {
  isPlanLimit,
  type Limit,
  MAX_PACKS,
  messageOf,
  type OpenHold,
  type OverrideRecord,
  Policy,
  redact,
  refusalOf,
  type Split,
  statusOf,
  type Tally,
  TallygateError,
} from '@tallygate/core';
import type { Declared, KnownCounter, KnownLimit } from './catalog.js';
import type { Desk } from './desk.js';
import { hasPeriods, lastLines, lastPeriods } from './history.js';
import { type Who, whoHasId } from './keys.js';
import { refusalsOf } from './overview.js';
import { orNull } from './text.js';
import type { Balance, Customer, Fault, Hold, OverrideView, Pack, Refusal, Sources, Standing } from './views.js';
import { explain, ruleOf } from './wording.js';

const MAX_HOLDS: number = 200;
const MAX_ENDED_PACKS: number = 100;
/** These are about one key or one limit, so the rest of the page still stands. */
const OWN_FAULTS: readonly string[] = [
  'CORRUPT_VALUE',
  'SHARDS_MISMATCH',
  'HOLDS_LOST',
  'UNKNOWN_PLAN',
  'INVALID_OPTION',
];

export async function openHolds(desk: Desk, tally: Tally): Promise<OpenHold[]> {
  if (!tally.held) return [];
  return (await desk.records.holds(tally, MAX_HOLDS)).filter(({ amount }) => amount > 0);
}

async function holdsOf(desk: Desk, tally: Tally): Promise<Hold[]> {
  return (await openHolds(desk, tally)).map(({ ticket, amount, lapsesAt, label }) => ({
    ticket,
    amount,
    lapsesAt,
    label,
  }));
}

/** Those that can still be spent come first. */
export async function packsOf({ limiter }: Desk, limit: Limit): Promise<Pack[]> {
  const packs = (await limiter.credits(limit).list()).map(({ addedAt, expiresAt, ...pack }) => ({
    ...pack,
    addedAt: addedAt.getTime(),
    expiresAt: expiresAt?.getTime() ?? null,
  }));
  return [
    ...packs.filter(({ left }) => left > 0),
    ...packs.filter(({ left }) => left === 0).sort((a, b) => b.addedAt - a.addedAt),
  ];
}

function withoutInfinity(left: Split): Sources {
  return { ...left, allowance: orNull(left.allowance), overage: orNull(left.overage) };
}

/** A shadow limit is judged as if it were enforced. */
function judge(tally: Tally): ReturnType<typeof refusalOf> {
  const { operation } = tally;
  if (!operation.policy.shadow) return refusalOf([tally]);
  return refusalOf([
    { ...tally, operation: { ...operation, policy: new Policy({ ...operation.policy, shadow: false }) } },
  ]);
}

async function standingOf(
  desk: Desk,
  known: KnownLimit,
  limit: Limit,
  who: Who,
  overrides: OverrideRecord[],
): Promise<Standing> {
  const tally = await desk.peek(limit);
  const { policy } = tally.operation;
  // Under a ban the figures are those of the limit behind it.
  const status = statusOf({ ...tally, blockedUntil: 0, operation: { ...tally.operation, bannedUntil: undefined } });
  const [holds, packs, periods, refusedLately] = await Promise.all([
    holdsOf(desk, tally),
    policy.credits ? packsOf(desk, limit) : undefined,
    policy.retainMs > 0 && hasPeriods(tally) ? lastPeriods(desk, limit, tally) : undefined,
    refusalsOf(desk, known.name, who.id),
  ]);
  const figures = {
    name: known.name,
    limit: orNull(status.limit),
    remaining: orNull(status.remaining),
    held: status.held ?? 0,
  };
  const refusal: Refusal | undefined =
    tally.verdict === 'fits' ? undefined : explain(figures, tally, judge(tally), overrides);
  const hasPast = !!packs?.length || !!periods?.some(({ used }) => used > 0);
  return {
    ...known.view,
    ...figures,
    rule: ruleOf([tally.operation]),
    shadow: policy.shadow,
    plan: limit.plan,
    timeZone: policy.window?.timeZone,
    used: status.used,
    granted: tally.granted,
    resetAt: status.resetAfterMs ? tally.now + status.resetAfterMs : null,
    spent: status.spent,
    left: status.left && withoutInfinity(status.left),
    refusal,
    refusedLately,
    isOverridden: overrides.some((each) => each.limit > 0 && (each.name ?? known.name) === known.name),
    isInUse:
      limit.plan !== undefined || status.used + tally.granted + tally.blockedUntil + refusedLately > 0 || hasPast,
    takesGrants: policy.algorithm.grants,
    hasJournal: policy.journal,
    holds,
    packs: packs?.slice(0, MAX_PACKS + MAX_ENDED_PACKS),
    periods,
  };
}

async function balanceOf(desk: Desk, known: KnownCounter, who: Who): Promise<Balance> {
  const entry = await desk.entryFor(known, who);
  const tally = await desk.peek(entry);
  const { found: exists, value, held = 0, operation } = tally;
  const [holds, journal] = await Promise.all([
    holdsOf(desk, tally),
    operation.policy.journal ? (exists ? lastLines(desk, entry, tally) : []) : undefined,
  ]);
  return { ...known.view, exists, isEmpty: exists && value <= operation.lower, value, held, holds, journal };
}

async function overridesOf({ engine: { stores }, catalog }: Desk, { key, id }: Who): Promise<OverrideRecord[]> {
  const owner = { key: key ?? id, id };
  const payers = catalog.limits.map(({ name }) => ({ ...owner, name }));
  return stores.withOverrides(payers, () => stores.overrides.of(owner));
}

function toView({ key, name, limit, until, note, isPause = false }: OverrideRecord): OverrideView {
  return { key: whoHasId(key).text, name, limit: orNull(limit), until: orNull(until), note, isPause };
}

/** `wanted` narrows it to some limits and counters. */
export async function customer(
  desk: Desk,
  who: Who,
  wanted: readonly Declared[] = desk.catalog.all,
): Promise<Customer> {
  const faults: Fault[] = [];
  function unless<Result>(about: readonly Declared[], work: Promise<Result[]>): Promise<Result[]> {
    return work.catch((error: unknown) => {
      // Anything but our own error comes from the app's `account`.
      const code = error instanceof TallygateError ? error.code : 'CALLBACK_FAILED';
      if (error instanceof TallygateError && !OWN_FAULTS.includes(code)) throw error;
      faults.push(...about.map(({ view: { id } }) => ({ id, code, message: redact(messageOf(error)).slice(0, 500) })));
      return [];
    });
  }

  const overrides = await overridesOf(desk, who);
  const readable = who.key === undefined ? [] : wanted;
  const limits = readable.filter((each) => 'limit' in each);
  // A key with no account may still have used the plain limits.
  const groups = [true, false].map((isPlanned) => limits.filter(({ limit }) => isPlanLimit(limit) === isPlanned));
  const standing = groups.map(async (group) => {
    const resolved = await unless(group, desk.limitsFor(group, who));
    const each = resolved.map((limit, at) => {
      const known = group[at] as KnownLimit;
      return unless([known], Promise.all([standingOf(desk, known, limit, who, overrides)]));
    });
    return (await Promise.all(each)).flat();
  });
  const counting = readable.flatMap((each) =>
    'counter' in each ? unless([each], Promise.all([balanceOf(desk, each, who)])) : [],
  );
  const [found, counted] = await Promise.all([Promise.all(standing), Promise.all(counting)]);
  const standings = limits.flatMap(({ view }) => found.flat().filter(({ id }) => id === view.id));
  const balances = counted.flat();
  const isKnown =
    standings.some(({ isInUse }) => isInUse) ||
    balances.some(({ exists }) => exists) ||
    overrides.length > 0 ||
    faults.some(({ code }) => code !== 'UNKNOWN_PLAN');
  return { now: desk.now(), key: who.text, isKnown, standings, balances, overrides: overrides.map(toView), faults };
}
