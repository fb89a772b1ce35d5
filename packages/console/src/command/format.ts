/** Text for the terminal. Whatever came from Redis or from a user passes through `label`, `safe`, `quote` or `toJson`. */
import { DAY, formatDuration, HOUR, MINUTE, quote, SECOND } from '@tallygate/core';

export { amount, plural, safe, toJson } from '../desk/text.js';

/** Plain text as it is; anything else in quotes, where it cannot pass for another row or move the cursor. */
export function label(text: string): string {
  return /^[\p{L}\p{N}_.@:+*/|=-]+$/u.test(text) ? text : quote(text);
}

/** A length of time in its two largest units, rounded up. */
export function roughly(ms: number): string {
  const step = ms > DAY ? HOUR : ms > HOUR ? MINUTE : SECOND;
  return formatDuration(Math.max(1, Math.ceil(ms / step)) * step).replace(/(?<=[a-z])(?=\d)/g, ' ');
}

export function instant(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}

/** A time as `--json` prints it. */
export function iso(ms: number | undefined): string | undefined {
  return ms === undefined ? undefined : new Date(ms).toJSON();
}

/** A table under a title, or nothing if it has no rows. */
export function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 1 ? [title, ...lines] : [];
}

/** The parts that have lines, with an empty line between each two. */
export function paragraphs(...parts: (readonly string[])[]): string[] {
  return parts.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])).slice(1);
}

export interface Column<Row> {
  readonly title: string;
  readonly right?: boolean;
  text(row: Row): string;
}

/** A terminal gives these two cells each. */
const WIDE: RegExp = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu;

function widthOf(text: string): number {
  return [...text.replace(/\p{M}/gu, '').replace(WIDE, '..')].length;
}

/** A heading, then a line for each row. Columns with nothing in them are left out. */
export function table<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): string[] {
  const padded = columns.flatMap(({ title, right, text }) => {
    const cells = [title, ...rows.map(text)];
    if (cells.slice(1).every((cell) => cell === '')) return [];
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
    const gap = (cell: string): string => ' '.repeat(width - widthOf(cell));
    return [cells.map((cell) => (right ? gap(cell) + cell : cell + gap(cell)))];
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    padded
      .map((cells) => cells[line])
      .join('  ')
      .trimEnd(),
  );
}
