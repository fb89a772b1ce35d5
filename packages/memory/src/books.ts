/** The journal and the thresholds. Twin of lua/lib/books.lua. */

import {
  algorithmOf,
  beside,
  type Job,
  type JournalJob,
  type JournalVerb,
  journalVerbOf,
  markBaseOf,
  type Outcome,
  type StoredLine,
  settledOf,
  type Tally,
} from '@tallygate/core';
import type { Usage } from './entry.js';
import type { Holds } from './holds.js';
import { countBefore } from './search.js';
import type { Entry, Tables } from './tables.js';

/** It is worth as much as the usage that it explains. */
interface Journal extends Usage {
  readonly lines: StoredLine[];
  written: number;
}

interface Fired extends Entry {
  /** Of a first-hit window. Any other has an entry of its own, whatever zone it began in. */
  readonly start: number | undefined;
  readonly marks: Set<string>;
}

/** What the books need of an account. */
interface Page {
  readonly tables: Tables;
  readonly owner: string;
  readonly tally: Tally;
  readonly job: Job;
}

const PAGE: number = 100;

/** `endsAt` is when a window's journal goes. Any other is trimmed, line by line. */
export function append(
  { tables, owner, tally, job }: Page,
  amount: number,
  total: number,
  endsAt: number | undefined,
  as?: JournalVerb,
  spent?: StoredLine['spent'],
): void {
  const { now, period, operation } = tally;
  const expiresAt = endsAt ?? now + operation.policy.retainMs;
  if (expiresAt <= now) return;
  const path = beside(period.path, 'journal');
  const journal = tables.get<Journal>(path, owner, now) ?? {
    expiresAt,
    usedAt: 0,
    value: 0,
    capacity: 0,
    lines: [],
    written: 0,
  };
  const { lines } = journal;
  // A journal with no window is trimmed, unless a longer `retain` has given it its life.
  const aged =
    endsAt || journal.expiresAt > expiresAt
      ? 0
      : countBefore(lines, ({ atMs }) => atMs >= now - operation.policy.retainMs);
  // Removing lines moves all the others, so it waits until that is worth it.
  if (aged * 2 > lines.length) lines.splice(0, aged);
  const atMs = Math.max(Math.min(now, period.end - 1), lines.at(-1)?.atMs ?? 0);
  const label = as ? undefined : job.label;
  lines.push({
    id: String(++journal.written),
    atMs,
    verb: as ?? journalVerbOf(job),
    amount,
    total,
    ...(label && { label }),
    ...(spent && { spent }),
  });
  journal.expiresAt = Math.max(journal.expiresAt, expiresAt);
  journal.value = total;
  journal.capacity = algorithmOf(tally).capacity(tally);
  tables.set(path, owner, journal, false, beside(operation.policy.path, 'journal'));
}

export function lastLineAt({ tables, owner, tally }: Page): number {
  return tables.get<Journal>(beside(tally.period.path, 'journal'), owner, tally.now)?.lines.at(-1)?.atMs ?? 0;
}

export function readPage({ tables, owner, tally }: Page, { fromMs, toMs, after = '0' }: JournalJob): Outcome['page'] {
  const all = tables.get<Journal>(beside(tally.period.path, 'journal'), owner, tally.now)?.lines ?? [];
  const first = countBefore(all, ({ atMs, id }) => atMs >= fromMs && Number(id) > Number(after));
  const lines = all.slice(first, first + PAGE).filter(({ atMs }) => atMs < toMs);
  return { lines, more: lines.length === PAGE };
}

function fire({ tables, owner, tally }: Page, expiresAt: number, isReached: (mark: string) => boolean): void {
  const path = beside(tally.period.path, 'marks');
  const start = tally.startedAt;
  const stored = tables.get<Fired>(path, owner, tally.now);
  const fired: Fired = stored && stored.start === start ? stored : { expiresAt, usedAt: 0, start, marks: new Set() };
  for (const [index, { text }] of (tally.operation.policy.marks ?? []).entries()) {
    if (!isReached(text) || fired.marks.has(text)) continue;
    fired.marks.add(text);
    tally.fired = (tally.fired ?? 0) + 2 ** index;
  }
  // A hold keeps the value for longer, and the marks must last as long.
  fired.expiresAt = Math.max(fired.expiresAt, expiresAt);
  if (fired.marks.size > 0) tables.set(path, owner, fired, false, beside(tally.operation.policy.path, 'marks'));
}

function isUsed(tally: Tally, mark: string): boolean {
  const [used, allowance] = [settledOf(tally), markBaseOf(tally)];
  // A prepaid wallet has no allowance to use a share of.
  if (mark.endsWith('%') && allowance === 0 && tally.operation.policy.hasCredit) return false;
  const at = mark.endsWith('%') ? Math.ceil((allowance * Number.parseInt(mark, 10)) / 100) : Number(mark);
  return used > 0 && used >= at;
}

/** Called for an account that had no room. A cost above the whole limit says nothing of how much is left. */
export function recordRefusal(account: Page & { readonly holds: Holds | undefined }): void {
  const { tally, holds } = account;
  const { marks, algorithm, keptMs } = tally.operation.policy;
  if (!marks || tally.operation.cost > algorithm.capacity(tally)) return;
  fire(account, Math.max((algorithm.expiry(tally) ?? 0) + keptMs, holds?.until ?? 0), (mark) => mark === '100%');
}

/** Called as an account is saved. Returns the settled figure. `endsAt` is when its value stops mattering, if ever. */
export function recordChange(
  account: Page & { readonly journalled: number; readonly holds: Holds | undefined },
  endsAt: number | undefined,
  as: JournalVerb | undefined,
  paid: StoredLine['spent'],
): number {
  const { tally, journalled, holds } = account;
  const { journal, marks } = tally.operation.policy;
  const settled = settledOf(tally);
  if (journal && settled !== journalled) append(account, settled - journalled, settled, endsAt, as, paid);
  const lastsUntil = Math.max(endsAt ?? 0, holds?.until ?? 0);
  if (marks && !as && lastsUntil > tally.now) fire(account, lastsUntil, (mark) => isUsed(tally, mark));
  return settled;
}
