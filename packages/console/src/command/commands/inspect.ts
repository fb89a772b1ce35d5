/** `inspect` with no config: what is stored for a key. */
import { EXIT, type Report } from '../command.js';
import type { Context } from '../context.js';
import type { Database } from '../database.js';
import { toData } from '../entry.js';
import { entryTable, holdTable } from '../entry-table.js';
import { explainNothing, findEntries, named } from '../find.js';
import { paragraphs } from '../format.js';
import { covers, overrideData, overrideTable, readInForce } from '../overrides.js';
import { readDefinitions } from '../published.js';
import { unlessForbidden } from '../server.js';
import type { Subject } from '../subject.js';
import { doubtsAbout } from '../timing.js';
import type { Calendar } from '../windows.js';

/** Stock with no key is `missing`, which is not the same as sold out. */
async function explainUnset(database: Database, name: string | undefined): Promise<string[]> {
  const published = name === undefined ? [] : await readDefinitions(database, name);
  return published.some(({ algorithm, window }) => algorithm === 'counter' && !window)
    ? ['This counter has no value for the key, not even 0: it was never set, or has expired, been reset or been lost.']
    : [];
}

export async function inspect(
  context: Context,
  subject: Subject,
  name: string | undefined,
  calendar: Calendar,
): Promise<Report> {
  const database = await context.database();
  const { own, related } = await findEntries(database, subject, calendar);
  const all = [...own, ...related];
  const entries = named(all, name);
  const keys = new Set([...subject.meanings.map(({ id }) => id), ...entries.map(({ key }) => key.id)]);
  const inForce = await unlessForbidden(readInForce(context.desk));
  const overrides = inForce?.covering(keys).filter((each) => covers(each, name));
  const isFound = entries.length > 0 || !!overrides?.length;
  return {
    exitCode: isFound ? EXIT.ok : EXIT.negative,
    data: {
      entries: entries.map(toData),
      ...(overrides?.length !== 0 && { overrides: overrides?.map(overrideData) ?? null }),
    },
    lines: paragraphs(
      overrides?.length ? ['Overrides:', ...overrideTable(overrides)] : [],
      entries.length > 0 ? entryTable(entries) : await explainNothing(database, subject, name, all),
      entries.length > 0 ? doubtsAbout(entries) : await explainUnset(database, name),
      holdTable(entries),
      overrides ? [] : ['Overrides are not shown: docs/support.md lists the permissions that reading them needs.'],
    ),
  };
}
