import { decodeKey, formatDuration, SHADOW_MARK } from '@tallygate/core';
import { EXIT, type Report } from '../command.js';
import type { Database } from '../database.js';
import { listNames } from '../find.js';
import { amount, type Column, label, table } from '../format.js';
import { provesInsights, REFUSED_WITHIN_MS, readDefinitions, readRefused } from '../published.js';
import { showKey } from '../subject.js';

const WITHIN: string = `in the last ${formatDuration(REFUSED_WITHIN_MS)}`;

interface Row {
  readonly id: string;
  readonly refused: number;
  readonly shadow: true | undefined;
}

const COLUMNS: readonly Column<Row>[] = [
  { title: 'REFUSED', right: true, text: ({ refused }) => amount(refused) },
  { title: 'KEY', text: ({ id }) => showKey(decodeKey(id)) },
  { title: 'NOTES', text: ({ shadow }) => (shadow ? 'in shadow: it was served' : '') },
];

function rowOf([member, refused]: [string, number]): Row {
  const shadow = member.startsWith(SHADOW_MARK) || undefined;
  return { id: shadow ? member.slice(SHADOW_MARK.length) : member, refused, shadow };
}

async function explainNothing(database: Database, name: string): Promise<string> {
  const published = await readDefinitions(database);
  const names = published.map((each) => each.name);
  if (!provesInsights(published))
    return `No refusal is published under the prefix ${label(database.target.prefix)}: give the limiter insights: true.`;
  if (names.includes(name)) return `${label(name)} has refused no one ${WITHIN}.`;
  return `No limiter has published a limit named ${label(name)}. Published: ${listNames(names)}.`;
}

/** Usage stops at the limit, so only refusals tell a flood from a keen user. */
export async function topRefused(database: Database, name: string, count: number): Promise<Report> {
  const all = [...(await readRefused(database, name))];
  const rows = all
    .sort(([a, ofA], [b, ofB]) => ofB - ofA || (a < b ? -1 : 1))
    .slice(0, count)
    .map(rowOf);
  const verb = rows.every(({ shadow }) => shadow) ? 'in shadow, and would have refused' : 'refused';
  return {
    exitCode: rows.length > 0 ? EXIT.ok : EXIT.negative,
    lines:
      rows.length > 0
        ? [`${label(name)}: ${verb} ${WITHIN}`, ...table(COLUMNS, rows)]
        : [await explainNothing(database, name)],
    data: { entries: rows.map(({ id, refused, shadow }) => ({ key: decodeKey(id), name, refused, shadow })) },
  };
}
