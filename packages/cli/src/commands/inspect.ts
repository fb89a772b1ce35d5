import { EXIT, type Report } from '../command.js';
import type { Database } from '../database.js';
import { toData } from '../entry.js';
import { entryTable, holdTable } from '../entry-table.js';
import { explainNothing, findEntries, named } from '../find.js';
import type { Subject } from '../subject.js';

export async function inspect(database: Database, subject: Subject, name: string | undefined): Promise<Report> {
  const { own, related } = await findEntries(database, subject);
  const all = [...own, ...related];
  const entries = named(all, name);
  const data = { entries: entries.map(toData) };
  if (entries.length > 0) return { exitCode: EXIT.ok, data, lines: [...entryTable(entries), ...holdTable(entries)] };
  return { exitCode: EXIT.negative, data, lines: await explainNothing(database, subject, name, all) };
}
