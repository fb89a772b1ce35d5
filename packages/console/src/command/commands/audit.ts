import type { Desk } from '../../desk/desk.js';
import type { Logged } from '../../desk/views.js';
import { describeFigures } from '../changes.js';
import { EXIT, type Report } from '../command.js';
import { type Column, instant, iso, label, safe, table } from '../format.js';
import type { Subject } from '../subject.js';

const PAGE: number = 200;

const COLUMNS: readonly Column<Logged>[] = [
  { title: 'WHEN', text: ({ at }) => instant(at) },
  { title: 'WHO', text: ({ user }) => label(user) },
  { title: 'KEY', text: ({ key }) => safe(key) },
  { title: 'WHAT', text: ({ what, undoneBy }) => safe(what) + (undoneBy ? ' (undone)' : '') },
  { title: 'BEFORE AND AFTER', text: ({ before, after }) => describeFigures(before, after) },
  { title: 'NOTE', text: ({ note }) => (note === undefined ? '' : label(note)) },
];

async function newest(desk: Desk, keyId: string | undefined, count: number): Promise<Logged[]> {
  const found: Logged[] = [];
  let before: number | undefined;
  do {
    const { entries, next } = await desk.audit.list(keyId, Math.min(PAGE, count - found.length), before);
    found.push(...entries);
    before = next;
  } while (before !== undefined && found.length < count);
  return found;
}

export async function audit(desk: Desk, subject: Subject | undefined, count: number): Promise<Report> {
  const lists = await Promise.all(
    (subject?.meanings.map(({ id }) => id) ?? [undefined]).map((id) => newest(desk, id, count)),
  );
  const entries = lists
    .flat()
    .sort((a, b) => b.at - a.at)
    .slice(0, count);
  return {
    exitCode: entries.length > 0 ? EXIT.ok : EXIT.negative,
    lines:
      entries.length > 0
        ? table(COLUMNS, entries)
        : [`No change is logged${subject ? ` for ${label(subject.text)}` : ''}.`],
    data: { entries: entries.map((entry) => ({ ...entry, at: iso(entry.at) })) },
  };
}
