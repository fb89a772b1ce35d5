import type { Limit } from '@tallygate/core';
import { packsOf } from '../../desk/customer.js';
import type { Desk } from '../../desk/desk.js';
import type { Change, Pack } from '../../desk/views.js';
import { chooseKey, describeChange, make } from '../changes.js';
import { EXIT, misuse, type Report } from '../command.js';
import { amount, type Column, instant, iso, label, paragraphs, table } from '../format.js';
import type { Subject } from '../subject.js';

const AMOUNTS = ['amount', 'left', 'spent', 'expired', 'revoked', 'priority'] as const;

const COLUMNS: readonly Column<Pack>[] = [
  { title: 'PACK', text: ({ id }) => label(id) },
  ...AMOUNTS.map((field) => ({ title: field.toUpperCase(), right: true, text: (pack: Pack) => amount(pack[field]) })),
  { title: 'ADDED', text: ({ addedAt }) => instant(addedAt) },
  { title: 'EXPIRES', text: ({ expiresAt }) => (expiresAt === null ? 'never' : instant(expiresAt)) },
];

export function packTable(packs: readonly Pack[]): string[] {
  return packs.length > 0 ? table(COLUMNS, packs) : [];
}

export function packData(pack: Pack): object {
  return { ...pack, addedAt: iso(pack.addedAt), expiresAt: iso(pack.expiresAt ?? undefined) ?? null };
}

/** Where only one limit has credits, it need not be named. */
function onlyWithCredits({ catalog }: Desk): string {
  const ids = catalog.limits.flatMap(({ view, samples }) =>
    samples.some(({ policy }) => policy.credits) ? view.id : [],
  );
  if (ids.length === 1) return ids[0] as string;
  throw misuse(
    ids.length > 0 ? `add --name with one of ${ids.map(label).join(', ')}` : 'no declared limit has credits: true',
  );
}

export async function credits(
  desk: Desk,
  subject: Subject,
  given: string | undefined,
  asked: Omit<Change, 'key'> | undefined,
  note: string | undefined,
): Promise<Report> {
  const name = given ?? onlyWithCredits(desk);
  const who = await chooseKey(desk, subject);
  const change = asked && (await make(desk, { ...asked, key: who.text, name }, note));
  const packs = await packsOf(desk, (await desk.entryFor(desk.catalog.limit(name), who)) as Limit);
  return {
    exitCode: packs.length > 0 ? EXIT.ok : EXIT.negative,
    lines: paragraphs(
      change ? [describeChange(change)] : [],
      packs.length > 0 ? packTable(packs) : [`${label(subject.text)} has no packs of ${label(name)}.`],
    ),
    data: { change, packs: packs.map(packData) },
  };
}
