import {
  decodeKey,
  formatDuration,
  messageOf,
  patternForName,
  quote,
  receiptKey,
  splitPathsOf,
  type ValueKey,
} from '@tallygate/core';
import { type Row, SOURCES } from '../../desk/csv.js';
import { EXIT, misuse, type Report } from '../command.js';
import type { Database } from '../database.js';
import { type Entry, entriesOf, heldIn, isCounter, settledIn } from '../entry.js';
import { linesOf, readPage } from '../export/journal.js';
import { type Format, Output } from '../export/output.js';
import { Piles } from '../export/piles.js';
import { beginsLater, isWanted, mayBeWanted } from '../export/selection.js';
import { readSpent } from '../export/spent.js';
import { valueKeysIn, whatIsThere } from '../find.js';
import { label, plural } from '../format.js';
import { placed } from '../place.js';
import { takesCredit } from '../published.js';
import { type Reading, read, readTime } from '../read.js';
import { scan } from '../scan.js';
import { withSets } from '../sets.js';
import { explainDoubt } from '../timing.js';
import { type Calendar, definitionOf, type Knowledge, readKnowledge, wallStartOf } from '../windows.js';

export const KINDS = ['limit', 'counter'] as const;
type Kind = (typeof KINDS)[number];

export interface ExportOptions {
  readonly name: string;
  readonly format: Format;
  readonly journal: boolean;
  /** A time by the window's wall clock. Without it, the present window is exported. */
  readonly at: number | undefined;
  readonly calendar: Calendar;
  /** What a window is of, where that is not published. */
  readonly kind: Kind | undefined;
}

const OWNER_COLUMNS: readonly string[] = ['key', 'partition', 'name', 'window', 'start'];
const USAGE_COLUMNS: readonly string[] = [...OWNER_COLUMNS, 'settled', 'held', 'granted'];
const JOURNAL_COLUMNS: readonly string[] = [...OWNER_COLUMNS, 'at', 'verb', 'amount', 'label'];
const CORRUPT: string = 'corrupt';
const ENTRIES_AT_ONCE: number = 64;

function ownerOf({ key: { id, partition, place } }: Entry): Row {
  return {
    key: decodeKey(id),
    partition: partition && decodeKey(partition),
    name: place.name,
    window: place.window?.name,
    start: place.bucket && wallStartOf(place.bucket),
  };
}

function isCounterGiven(entry: Entry, kind: Kind | undefined): boolean | undefined {
  return isCounter(entry) ?? (kind && kind === 'counter');
}

/** Why a row cannot be written for an entry that may be wanted, if it cannot. */
function obstacleTo(entry: Entry, wanted: boolean | undefined, kind: Kind | undefined): string | undefined {
  if (wanted && entry.corrupt) return CORRUPT;
  if (!wanted) {
    const [why, fix] = explainDoubt(entry.ends?.needs, entry.definition);
    return `that may be of another window, since ${why}: ${fix}`;
  }
  return settledIn(entry.cell, isCounterGiven(entry, kind)) === undefined
    ? 'with holds, which raise a limit and lower a counter: add --kind limit or --kind counter'
    : undefined;
}

function describeLeftOut([obstacle, count]: [string, number]): string {
  return obstacle === CORRUPT
    ? `Left out: ${plural(count, 'corrupt value')}, which tallygate doctor lists.`
    : `Left out: ${plural(count, 'value')} ${obstacle}.`;
}

interface Shape {
  readonly kind: Kind | undefined;
  readonly hasCredit: boolean;
}

async function writeUsage(
  database: Database,
  output: Output,
  entries: readonly Entry[],
  { kind, hasCredit }: Shape,
): Promise<void> {
  const rows = entries.map(async (entry): Promise<Row> => {
    const settled = settledIn(entry.cell, isCounterGiven(entry, kind));
    const [detailed, spent] = await Promise.all([
      withSets(database, entry),
      hasCredit ? readSpent(database, entry, settled ?? 0) : undefined,
    ]);
    return { ...ownerOf(entry), settled, held: heldIn(detailed), granted: entry.cell?.granted ?? 0, spent };
  });
  for (const row of await Promise.all(rows)) await output.add(row);
}

async function writeJournals(
  database: Database,
  output: Output,
  entries: readonly Entry[],
  { kind, hasCredit }: Shape,
): Promise<void> {
  const pages = await Promise.all(entries.map((entry) => readPage(database, entry)));
  for (const [index, entry] of entries.entries()) {
    const owner = ownerOf(entry);
    for await (const line of linesOf(database, entry, isCounterGiven(entry, kind), pages[index] ?? [])) {
      await output.add({ ...owner, ...line, spent: hasCredit ? line.spent : undefined });
    }
  }
}

/** A journal outlives a value that was reset, so it stands for a value of 0 beside any that is there. */
function asValues(readings: readonly Reading<ValueKey>[]): Reading<ValueKey>[] {
  const journals = readings.filter(({ key }) => key.content === 'journal');
  return [
    ...readings.filter(({ key }) => key.content === 'cell'),
    ...journals.map((reading) => ({ ...reading, cell: { value: 0 } })),
  ];
}

function isSplitOf(database: Database, name: string, redisKey: string): boolean {
  const [suffix] = splitPathsOf('');
  return (
    redisKey.endsWith(suffix) && valueKeysIn(database, [redisKey.slice(0, -suffix.length)])[0]?.place.name === name
  );
}

async function explainNoRows(
  database: Database,
  options: ExportOptions,
  { definitions }: Knowledge,
): Promise<string[]> {
  const { name, journal, at } = options;
  const definition = definitions.find((each) => each.name === name);
  const past = definition?.retainMs
    ? `It retains ${formatDuration(definition.retainMs)}.`
    : 'A past window needs retain.';
  const why =
    journal && !definition?.journal ? 'A journal needs journal: true and retain.' : at === undefined ? '' : past;
  const nothing = `Nothing of ${label(name)} is kept for that window. ${why}`.trim();
  return definition ? [nothing] : [nothing, await whatIsThere(database)];
}

export async function exportAll(database: Database, options: ExportOptions): Promise<Report> {
  const { name, format, journal, at, calendar, kind } = options;
  const knowledge = await readKnowledge(database, calendar);
  const anyKey = { content: 'receipt', tag: 'export', redisKey: receiptKey(database.head, 'export', '') } as const;
  const now = (await readTime(database, anyKey)) ?? Date.now();
  const piles = new Piles();
  let hasJournals = false;
  let hasCredit = knowledge.definitions.some((each) => each.name === name && takesCredit(each));
  let hasAnchors = false;
  let hasNoWindow = false;
  for await (const page of scan(database, patternForName(database.head, name))) {
    hasCredit ||= page.some((redisKey) => isSplitOf(database, name, redisKey));
    for (const { id, content, place, redisKey } of valueKeysIn(database, page)) {
      const isRead = content === 'cell' || (journal && content === 'journal');
      if (!isRead || place.name !== name) continue;
      hasAnchors ||= beginsLater(place, at);
      hasNoWindow ||= !place.bucket && !place.isBlock;
      if (!mayBeWanted(place, at, now)) continue;
      const published = kind && definitionOf(knowledge, place)?.algorithm;
      if (published && (published === 'counter') !== (kind === 'counter')) {
        throw misuse(`${label(name)} is not published as a ${kind}: leave out --kind`);
      }
      hasJournals ||= content === 'journal';
      piles.add(id, redisKey);
    }
  }

  const output = new Output(format, [...(journal ? JOURNAL_COLUMNS : USAGE_COLUMNS), ...(hasCredit ? SOURCES : [])]);
  const leftOut = new Map<string, number>();
  for (const batch of journal && !hasJournals ? [] : piles.batches()) {
    const readings = asValues(await read(database, valueKeysIn(database, batch)));
    const entries = await placed(
      database,
      entriesOf(readings, knowledge),
      (entry) => isWanted(entry, at, now) === undefined,
    );
    const sound = entries.filter((entry) => {
      const wanted = isWanted(entry, at, now);
      if (wanted === false) return false;
      const obstacle = obstacleTo(entry, wanted, kind);
      if (obstacle) leftOut.set(obstacle, (leftOut.get(obstacle) ?? 0) + 1);
      return !obstacle;
    });
    while (sound.length > 0)
      await (journal ? writeJournals : writeUsage)(database, output, sound.splice(0, ENTRIES_AT_ONCE), {
        kind,
        hasCredit,
      });
  }
  await output.flush();

  const lines = [`Exported ${plural(output.rows, 'row')}.`];
  if (hasAnchors) lines.push('Left out: anchored periods that begin later in that month. The next month has them.');
  if (leftOut.size > 0) lines.push(...[...leftOut].map(describeLeftOut));
  else if (output.rows === 0 && hasNoWindow && at !== undefined) {
    lines.push(`${label(name)} has no past windows: leave out --at.`);
  } else if (output.rows === 0) {
    lines.push(...(await explainNoRows(database, options, knowledge)));
  }
  return { exitCode: output.rows > 0 && leftOut.size === 0 ? EXIT.ok : EXIT.negative, lines, isAside: true };
}

/** Reports a fault of the output, which may come at any row. */
export function whileWriting(writing: Promise<Report>): Promise<Report> {
  return writing.catch((error: NodeJS.ErrnoException): Report => {
    if (!error.syscall) throw error;
    // A reader such as `head` has seen enough.
    if (error.code === 'EPIPE') return { exitCode: EXIT.ok, lines: ['The reader stopped early.'], isAside: true };
    const lines = [`tallygate: the export is incomplete: ${quote(messageOf(error))}. Check the output and TMPDIR.`];
    return { exitCode: EXIT.negative, lines, isAside: true };
  });
}
