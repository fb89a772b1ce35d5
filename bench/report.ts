/** What a section of the benchmark returns, and its Markdown. */
import { median, type Series } from './rounds.js';

export type Unit = 'x' | ' ms' | ' bytes';

/** One of Tallygate's aims, with what was measured for it. */
export interface Aim {
  readonly name: string;
  readonly series: Series;
  readonly unit: Unit;
  readonly atLeast?: number;
  readonly atMost?: number;
}

/** A pair of bars in the chart. */
export interface Contest {
  readonly name: string;
  readonly ours: Series;
  readonly theirs: Series;
  readonly peer: string;
}

export interface Section {
  readonly title: string;
  readonly about: string;
  /** The first row is the heading. */
  readonly rows: readonly (readonly string[])[];
  readonly aims: readonly Aim[];
  readonly contests?: readonly Contest[];
}

export function figure(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: value < 10 ? 2 : 3 });
}

/** The median, and half the range of the rounds as a share of it. */
export function spread(series: Series): string {
  const share = (Math.max(...series) - Math.min(...series)) / 2 / (median(series) || 1);
  return `${figure(median(series))} ±${Math.round(100 * share)}%`;
}

function table([heading = [], ...rows]: Section['rows']): string {
  return [heading, heading.map((_, column) => (column ? '---:' : '---')), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

function aimRow({ name, series, unit, atLeast = -Infinity, atMost = Infinity }: Aim): string[] {
  const show = (value: number): string => value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0);
  const middle = median(series);
  return [
    name,
    `**${show(middle)}${unit}**`,
    series.length > 1 ? `${show(Math.min(...series))} to ${show(Math.max(...series))}` : '',
    atMost === Infinity ? `≥ ${atLeast}${unit}` : `≤ ${atMost}${unit}`,
    middle >= atLeast && middle <= atMost ? 'met' : '**short**',
  ];
}

export function markdown(machine: string, sections: readonly Section[]): string {
  const aims = sections.flatMap((section) => section.aims).map(aimRow);
  return [
    machine,
    table([['Tallygate', 'median', 'rounds', 'aim', ''], ...aims]),
    ...sections.map(({ title, about, rows }) => `### ${title}\n\n${about}\n\n${table(rows)}`),
  ].join('\n\n');
}
