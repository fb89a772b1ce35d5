/** `inspect` with a config: what the console's page of a customer says. */
import { decodeKey } from '@tallygate/core';
import { customer } from '../../desk/customer.js';
import type { Desk } from '../../desk/desk.js';
import type { Who } from '../../desk/keys.js';
import type { Balance, Customer, Hold, Standing } from '../../desk/views.js';
import { EXIT, type Report } from '../command.js';
import { amount, type Column, instant, iso, label, paragraphs, roughly, safe, section, table } from '../format.js';
import { overrideData, overrideTable } from '../overrides.js';
import { keysToWrite, type Subject, showKey } from '../subject.js';
import { packData, packTable } from './credits.js';

type Found = Customer & { readonly who: Who };

const when = (at: number, now: number): string => `${instant(at)} (in ${roughly(at - now)})`;

function describeVerdict({ refusal, shadow }: Standing, now: number): string {
  if (!refusal) return 'allowed';
  const wait = refusal.until === null ? '' : ` Room in ${roughly(refusal.until - now)}.`;
  return `${shadow ? 'allowed in shadow, but:' : 'REFUSED:'} ${safe(refusal.why)}${wait}`;
}

function linesOf({ who, standings, balances, faults, now }: Found): string[] {
  const limits: Column<Standing>[] = [
    { title: 'NAME', text: ({ id }) => label(id) },
    { title: 'PLAN', text: ({ plan }) => (plan === undefined ? '' : label(plan)) },
    {
      title: 'USED',
      right: true,
      text: ({ used, limit }) => `${amount(used)}${limit === null ? '' : ` of ${amount(limit)}`}`,
    },
    { title: 'RESETS', text: ({ resetAt }) => (resetAt === null ? '' : when(resetAt, now)) },
    { title: 'NEXT CALL', text: (standing) => describeVerdict(standing, now) },
  ];
  const counters: Column<Balance>[] = [
    { title: 'COUNTER', text: ({ id }) => label(id) },
    { title: 'FREE', right: true, text: ({ exists, value }) => (exists ? amount(value) : 'not set') },
    { title: 'HELD', right: true, text: ({ held }) => amount(held) },
  ];
  const holding: Column<Hold & { id: string }>[] = [
    { title: 'HOLD ON', text: ({ id }) => label(id) },
    { title: 'AMOUNT', right: true, text: (hold) => amount(hold.amount) },
    { title: 'LAPSES', text: ({ lapsesAt }) => when(lapsesAt, now) },
    { title: 'LABEL', text: (hold) => (hold.label ? label(hold.label) : '') },
  ];
  const holds = [...standings, ...balances].flatMap(({ id, holds: open }) => open.map((hold) => ({ ...hold, id })));
  return paragraphs(
    [showKey(decodeKey(who.id))],
    ...[table(limits, standings), table(counters, balances), table(holding, holds)].filter(({ length }) => length > 1),
    ...standings.map(({ id, packs = [] }) => section(`Credit packs of ${label(id)}:`, packTable(packs))),
    faults.map(({ id, message }) => `${label(id)} could not be read: ${safe(message)}`),
  );
}

function dataOf(found: readonly Found[]): object {
  const holdData = (hold: Hold): object => ({ amount: hold.amount, label: hold.label, lapsesAt: iso(hold.lapsesAt) });
  const standings = found.flatMap(({ who, now, standings: all }) =>
    all.map(({ name, plan, used, limit, remaining, granted, spent, left, refusal, shadow, resetAt, holds, packs }) => ({
      ...{ key: decodeKey(who.id), name, plan, used, limit: limit ?? 'Infinity', remaining, granted, spent, left },
      ...{ allowed: !refusal, cause: refusal?.cause, why: refusal?.why, shadow: shadow || undefined },
      retryAfterMs: refusal && (refusal.until === null ? null : refusal.until - now),
      ...{ resetAt: iso(resetAt ?? undefined) ?? null, holds: holds.map(holdData), packs: packs?.map(packData) },
    })),
  );
  const balances = found.flatMap(({ who, balances: all }) =>
    all.map(({ name, exists, value, held, holds }) => ({
      key: decodeKey(who.id),
      name,
      exists,
      value,
      held,
      holds: holds.map(holdData),
    })),
  );
  return { standings, balances, faults: found.flatMap(({ faults }) => faults) };
}

export async function explain(desk: Desk, subject: Subject, name: string | undefined): Promise<Report> {
  const wanted = name === undefined ? undefined : desk.catalog.named(name);
  const reading = keysToWrite(subject).map(async ({ who }): Promise<Found> => {
    const { balances, ...rest } = await customer(desk, who, wanted);
    return { ...rest, who, balances: balances.filter(({ exists }) => exists || wanted) };
  });
  const all = await Promise.all(reading);
  const known = all.filter(({ isKnown }) => isKnown);
  const found = known.length > 0 ? known : all;
  const overrides = [
    ...new Set(found.flatMap(({ who: { key, id } }) => desk.engine.stores.overrides.of({ key: key ?? id, id }))),
  ];
  return {
    exitCode: known.length > 0 ? EXIT.ok : EXIT.negative,
    lines: paragraphs(
      known.length > 0 ? [] : [`${label(subject.text)} has no account, usage or override.`],
      ...found.map(linesOf),
      section('Overrides:', overrideTable(overrides)),
    ),
    data: { ...dataOf(found), overrides: overrides.map(overrideData) },
  };
}
