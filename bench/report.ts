/** What a section of the benchmark returns, and its Markdown. */
import { median, quantile, type Series } from './rounds.js';

export interface Table {
  readonly about: string;
  /** The first row is the heading. */
  readonly rows: readonly (readonly string[])[];
}

/** A bar in the chart: a ratio to the fastest peer. */
export interface Bar {
  readonly row: string;
  readonly column: string;
  readonly ratio: number;
}

export interface Section {
  readonly title: string;
  readonly tables: readonly Table[];
  readonly bars?: readonly Bar[];
}

export function figure(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: value < 10 ? 2 : 3 });
}

/** The median, and half the range of the middle half of the rounds as a share of it. */
export function spread(series: Series, show: (value: number) => string = figure): string {
  const share = (quantile(series, 0.75) - quantile(series, 0.25)) / 2 / (median(series) || 1);
  return `${show(median(series))} ±${Math.round(100 * share)}%`;
}

export function times(ratios: Series): string {
  return spread(ratios, (value) => `**${value.toFixed(2)}x**`);
}

/** Padded, so that it reads in a terminal too. */
function table({ about, rows }: Table): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(4, ...rows.map((cells) => cells[column]?.length ?? 0)));
  const rule = widths.map((width, column) => (column ? ':' : '-').padStart(width, '-'));
  const pad = (cells: readonly string[]): string[] =>
    widths.map((width, column) => (cells[column] ?? '')[column ? 'padStart' : 'padEnd'](width));
  const lines = rows.toSpliced(1, 0, rule).map((cells) => `| ${pad(cells).join(' | ')} |`);
  return `${about}\n\n${lines.join('\n')}`;
}

/** A table that a slice leaves without rows is left out. */
export function markdown(machine: string, sections: readonly Section[]): string {
  const parts = sections.flatMap(({ title, tables }) => [
    `### ${title}`,
    ...tables.filter(({ rows }) => rows.length > 1).map(table),
  ]);
  return [machine, ...parts].join('\n\n');
}
