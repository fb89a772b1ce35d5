import { algorithmNamed, formatDuration, patternFor } from '@tallygate/core';
import { EXIT, type Report } from '../command.js';
import type { Database } from '../database.js';
import { kindOf } from '../entry.js';
import { valueKeysIn, whatIsThere } from '../find.js';
import { amount, type Column, instant, iso, label, plural, table } from '../format.js';
import { type Published, readDefinitions } from '../published.js';
import { scan, unlessScanIsForbidden } from '../scan.js';

interface Row {
  readonly name: string;
  readonly kind: string;
  readonly window: string | undefined;
  /** How many values are stored. Undefined where keys cannot be listed. */
  readonly values: number | undefined;
  readonly definition?: Published;
}

/** The limiter's own, such as the turns of waiters. */
const OWN_NAMES: string = 'tallygate.';

const identityOf = ({ name, kind, window }: Pick<Row, 'name' | 'kind' | 'window'>): string =>
  JSON.stringify([name, window, kind]);

async function storedRows(database: Database): Promise<Map<string, Row>> {
  const rows = new Map<string, Row>();
  for await (const page of scan(database, patternFor(database.head))) {
    for (const { content, place } of valueKeysIn(database, page)) {
      if (content !== 'cell' || place.isBlock || place.name.startsWith(OWN_NAMES)) continue;
      const row = { name: place.name, kind: kindOf(place), window: place.window?.name };
      rows.set(identityOf(row), { ...row, values: (rows.get(identityOf(row))?.values ?? 0) + 1 });
    }
  }
  return rows;
}

/** What its keys are called. Those of a counter with a window look like a fixed limit's. */
function storedKindOf({ algorithm, window }: Published): string {
  const like = algorithm === 'counter' && window ? 'fixed' : algorithm;
  return algorithmNamed(like)?.keys.kind ?? algorithm;
}

function describeLimit({ algorithm, limit, lower, varies = [] }: Published): string {
  if (varies.includes('limit') || varies.includes('lower')) return 'varies';
  if (algorithm !== 'counter') return limit === undefined ? 'unlimited' : amount(limit);
  if (limit === undefined) return lower === undefined ? 'unbounded' : `from ${amount(lower)}`;
  return lower === undefined ? `up to ${amount(limit)}` : `${amount(lower)} to ${amount(limit)}`;
}

function notesOn(definition: Published): string {
  const {
    timeZone,
    anchor,
    burst,
    blockForMs,
    holdMs,
    retainMs,
    journal,
    lease,
    shards,
    shadow,
    partitioned,
    varies = [],
  } = definition;
  const others = varies.filter((field) => field !== 'limit' && field !== 'lower');
  return [
    timeZone && label(timeZone),
    anchor !== undefined && `from ${instant(anchor)}`,
    burst && `burst ${amount(burst)}`,
    blockForMs && `blocks for ${blockForMs.map(formatDuration).join(', ')}`,
    holdMs && `holds ${formatDuration(holdMs)}`,
    retainMs && `retains ${formatDuration(retainMs)}`,
    journal && 'journal',
    lease && `leases ${amount(lease)}`,
    shards && plural(shards, 'shard'),
    shadow && 'shadow',
    partitioned && 'in partitions',
    others.length > 0 && `varies: ${others.map((field) => label(field.replace(/Ms$/, ''))).join(', ')}`,
  ]
    .filter(Boolean)
    .join('; ');
}

const COLUMNS: readonly Column<Row>[] = [
  { title: 'NAME', text: ({ name }) => label(name) },
  { title: 'KIND', text: ({ kind, definition }) => label(definition?.algorithm ?? kind) },
  { title: 'WINDOW', text: ({ window }) => (window ? label(window) : '') },
  { title: 'LIMIT', right: true, text: ({ definition }) => (definition ? describeLimit(definition) : '') },
  { title: 'VALUES', right: true, text: ({ values }) => (values === undefined ? '' : amount(values)) },
  { title: 'NOTES', text: ({ definition }) => (definition ? notesOn(definition) : '') },
];

function toData({ name, kind, window, values, definition }: Row): object {
  const published = definition && { ...definition, anchor: iso(definition.anchor), seenAt: iso(definition.seenAt) };
  return { name, kind, window, values: values ?? null, definition: published ?? null };
}

export async function list(database: Database): Promise<Report> {
  const stored = await unlessScanIsForbidden(storedRows(database));
  const published = (await readDefinitions(database)).map((definition): Row => {
    const row = { name: definition.name, kind: storedKindOf(definition), window: definition.window };
    return { ...row, values: stored && (stored.get(identityOf(row))?.values ?? 0), definition };
  });
  const known = new Set(published.map(identityOf));
  const unpublished = [...(stored?.values() ?? [])].filter((row) => !known.has(identityOf(row)));
  const rows = [...published, ...unpublished].sort((a, b) => (identityOf(a) < identityOf(b) ? -1 : 1));
  const lines =
    rows.length > 0 ? table(COLUMNS, rows) : [stored ? await whatIsThere(database) : 'Nothing is published.'];
  if (unpublished.length > 0)
    lines.push('', 'A limiter with insights: true publishes the definitions that are missing.');
  if (!stored) lines.push('', 'Only what is published is listed, since SCAN is not allowed here.');
  return { exitCode: rows.length > 0 ? EXIT.ok : EXIT.negative, lines, data: { limits: rows.map(toData) } };
}
