/** `reset` with no config, which removes what is stored. */
import { setTimeout as sleep } from 'node:timers/promises';
import { beside, pacePathOf, splitPathsOf, WITNESSED_FOR_MS, witnessNameOf } from '@tallygate/core';
import { type BareStep, record } from '../../desk/changes.js';
import { EXIT, misuse, type Report } from '../command.js';
import { type Context, signed } from '../context.js';
import type { Database } from '../database.js';
import { type Entry, isBalance, toData } from '../entry.js';
import { entryTable, holdTable } from '../entry-table.js';
import { explainNothing, findEntries, named } from '../find.js';
import { label, paragraphs, plural, section } from '../format.js';
import type { Subject } from '../subject.js';
import { explainDoubt } from '../timing.js';
import type { Calendar } from '../windows.js';

const MAX_FIGURES: number = 100;

function endedHolds(cleared: readonly Entry[], dryRun: boolean): string[] {
  const count = cleared.flatMap(({ holds = [] }) => holds).length;
  const title = `${dryRun ? 'Would end' : 'Ended'} ${plural(count, 'open hold')}, which can then be neither billed nor given back:`;
  return count > 0 ? [title, ...holdTable(cleared)] : [];
}

/** The keys whose loss tells other processes that their leases of this count are void. */
function witnessKeysOf({ key }: Entry, witnesses: readonly Entry[]): string[] {
  const owner = key.cellKey.slice(0, -key.place.path.length);
  const path = key.place.path.replace(/^:[^:]+/, `:${witnessNameOf(key.place.name)}`);
  return witnesses.map((each) => each.key.cellKey).filter((cellKey) => cellKey === owner + path);
}

async function clear(
  database: Database,
  { key, cellKeys, journal }: Entry,
  witnessKeys: readonly string[],
): Promise<void> {
  // A journal is the record of what was charged, so only something else in its place is removed.
  const parts = ['holds', 'entries', 'marks', ...(journal === 'corrupt' ? (['journal'] as const) : [])] as const;
  for (const cellKey of cellKeys) {
    const pace = pacePathOf(key.place.bucket ? cellKey.slice(0, cellKey.lastIndexOf(':')) : cellKey);
    // In one command, or a hold could outlive its value.
    await database.send(
      cellKey,
      'UNLINK',
      cellKey,
      ...parts.map((part) => beside(cellKey, part)),
      pace,
      ...splitPathsOf(cellKey),
      ...witnessKeys,
    );
  }
}

function clearing(database: Database, entries: readonly Entry[], witnesses: readonly Entry[], name?: string): BareStep {
  let isDone = false;
  const figureOf = ({ key, cell }: Entry): [string, number | string] => [
    key.place.path.slice(1),
    isDone ? 'cleared' : (cell?.value ?? 'corrupt'),
  ];
  return {
    what: `Reset ${name ?? 'every limit'}`,
    figures: async () => Object.fromEntries(entries.slice(0, MAX_FIGURES).map(figureOf)),
    async apply() {
      for (const entry of entries) await clear(database, entry, witnessKeysOf(entry, witnesses));
      if (entries.some((entry) => witnessKeysOf(entry, witnesses).length > 0)) await sleep(WITNESSED_FOR_MS);
      isDone = true;
      return undefined;
    },
  };
}

/** Without a name, what does not come back by itself stays: stock and balances, and the usage that may be billed. */
export async function reset(
  context: Context,
  subject: Subject,
  name: string | undefined,
  dryRun: boolean,
  calendar: Calendar,
  note: string | undefined,
): Promise<Report> {
  const database = await context.database();
  const found = await findEntries(database, subject, calendar);
  const own = named(found.own, name);
  const related = named(found.related, name);
  const counters = own.filter(({ key }) => name === undefined && isBalance(key.place));
  const records = own.filter((entry) => name === undefined && entry.isRecord && entry.retained !== true);
  const retained = own.filter((entry) => entry.retained && !entry.corrupt && !records.includes(entry));
  const kept = [...retained, ...records, ...counters];
  const cleared = own.filter((entry) => !kept.includes(entry));
  const unsure = retained.find((entry) => entry.retained === 'perhaps');
  if (unsure) {
    const [why, fix] = explainDoubt(unsure.ends?.needs, unsure.definition);
    throw misuse(
      `cannot tell which window of ${label(unsure.key.place.name)} is the present one, since ${why}, so nothing was reset: ${fix}`,
    );
  }

  const meant = subject.meanings.filter(({ id }) => cleared.some(({ key }) => key.id === id));
  if (meant.length > 1) {
    const choices = meant.map(({ form }) => `--as ${form}`).join(' or ');
    throw misuse(`${label(subject.text)} names ${meant.length} different keys, so nothing was reset: add ${choices}`);
  }
  if (meant[0] && !dryRun) {
    const change = { action: 'reset', key: meant[0].who.text, name };
    await record(context.desk, change, clearing(database, cleared, found.witnesses, name), signed(note));
  }

  const hasJournal = cleared.some(({ journal }) => journal === 'sound');
  const lines = paragraphs(
    section(dryRun ? 'Would be cleared:' : 'Cleared, as it stood:', entryTable(cleared)),
    endedHolds(cleared, dryRun),
    hasJournal ? ["The journal is kept, and shows the reset as a 'carried' line."] : [],
    section('Kept, since a retained window is the record of past usage:', entryTable(retained)),
    section(
      'Kept, since a window that is retained, or lives as long as one, is cleared only by --name:',
      entryTable(records),
    ),
    section('Kept, since a counter is cleared only by --name:', entryTable(counters)),
    section('Kept, since a list is a key of its own. To clear one, give it as the key:', entryTable(related)),
  );
  return {
    exitCode: cleared.length > 0 ? EXIT.ok : EXIT.negative,
    data: { dryRun, cleared: cleared.map(toData), kept: [...kept, ...related].map(toData) },
    lines: lines.length > 0 ? lines : await explainNothing(database, subject, name, found.own),
  };
}
