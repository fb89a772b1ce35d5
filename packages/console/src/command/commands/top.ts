import { patternForName, type ValueKey } from '@tallygate/core';
import { EXIT, type Report } from '../command.js';
import type { Database } from '../database.js';
import { type Entry, entriesOf, hasEnded, identityOf, kindOf, toData } from '../entry.js';
import { COLUMNS } from '../entry-table.js';
import { valueKeysIn, whatIsThere } from '../find.js';
import { label, plural, table } from '../format.js';
import { placed } from '../place.js';
import { type Reading, read } from '../read.js';
import { scan } from '../scan.js';
import { withSets } from '../sets.js';
import { doubtsAbout } from '../timing.js';
import { type Calendar, readKnowledge, wallStartOf } from '../windows.js';

/** One name may have several windows, whose figures cannot be compared. Nor can those of a window that may be over. */
function headingOf({ key: { place }, retained }: Entry): string {
  const from = retained && place.bucket ? ` from ${wallStartOf(place.bucket).slice(0, 10)}, perhaps over` : '';
  return `${label(place.name)}: ${kindOf(place)}${place.window ? ` ${place.window.name}` : ''}${from}`;
}

function heaviestFirst(a: Entry, b: Entry): number {
  return (b.cell?.value ?? 0) - (a.cell?.value ?? 0) || (identityOf(a.key) < identityOf(b.key) ? -1 : 1);
}

/** The leaders under each heading. It keeps no others, so memory does not grow with the number of keys. */
class Ranking {
  readonly leaders: Map<string, Entry[]> = new Map();
  readonly corrupt: Set<string> = new Set();
  readonly #count: number;

  constructor(count: number) {
    this.#count = count;
  }

  add(entries: readonly Entry[]): void {
    for (const entry of entries) {
      if (entry.corrupt) this.corrupt.add(identityOf(entry.key));
      if (entry.corrupt || hasEnded(entry)) continue;
      const list = this.leaders.get(headingOf(entry)) ?? [];
      this.leaders.set(headingOf(entry), list);
      list.push(entry);
    }
    for (const [heading, list] of this.leaders) {
      const distinct = new Map(list.map((entry) => [identityOf(entry.key), entry]));
      this.leaders.set(heading, [...distinct.values()].sort(heaviestFirst).slice(0, this.#count));
    }
  }
}

export async function top(database: Database, name: string, count: number, calendar: Calendar): Promise<Report> {
  const ranking = new Ranking(count);
  const knowledge = await readKnowledge(database, calendar);
  // The shards of a counter turn up on different pages, and can be ranked only as a sum.
  const shards = new Map<string, Reading<ValueKey>>();
  for await (const page of scan(database, patternForName(database.head, name))) {
    const keys = valueKeysIn(database, page).filter(
      ({ content, place }) => content === 'cell' && place.name === name && !place.isBlock,
    );
    const readings = await read(database, keys);
    for (const reading of readings) if (reading.key.sharded) shards.set(reading.key.redisKey, reading);
    const plain = readings.filter(({ key }) => !key.sharded);
    ranking.add(await placed(database, entriesOf(plain, knowledge), ({ isInDoubt }) => isInDoubt === true));
  }
  ranking.add(entriesOf(shards.values(), knowledge));

  const entries: Entry[] = [];
  const lines: string[] = [];
  for (const heading of [...ranking.leaders.keys()].sort()) {
    const rows: Entry[] = [];
    const leaders = await placed(database, ranking.leaders.get(heading) ?? [], () => true);
    for (const entry of leaders) rows.push(await withSets(database, entry));
    rows.sort(heaviestFirst);
    entries.push(...rows);
    if (lines.length > 0) lines.push('');
    lines.push(heading, ...table([COLUMNS.value, COLUMNS.key, COLUMNS.resets, COLUMNS.notes], rows));
  }
  if (entries.length === 0) lines.push(`No one is using ${label(name)} just now.`, await whatIsThere(database));
  lines.push(...doubtsAbout(entries).flatMap((line) => ['', line]));
  const corrupt = ranking.corrupt.size;
  if (corrupt > 0) lines.push('', `Left out: ${plural(corrupt, 'corrupt value')}, which tallygate doctor lists.`);
  return {
    exitCode: entries.length > 0 ? EXIT.ok : EXIT.negative,
    lines,
    data: { entries: entries.map(toData), corrupt },
  };
}
