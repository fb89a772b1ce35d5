import type { DecodedKey, Split } from '@tallygate/core';
import { safe, toJson } from './text.js';

type Cell = DecodedKey | number | undefined;

/** Each source of `spent` has a column of its own. */
export type Row = Readonly<Record<string, Cell | Split>> & { readonly spent?: Split };

export const SOURCES: readonly (keyof Split)[] = ['rollover', 'allowance', 'credits', 'overage'];

/** Where a spreadsheet would see a formula. Many take a semicolon for the separator, so a cell may start after one. */
const FORMULA: RegExp = /(^|;)(?=[\s"]*[=+\-@＝＋－＠'])/g;

function cellOf(value: Cell): string {
  if (value === undefined || typeof value === 'number') return String(value ?? '');
  const text = typeof value === 'string' ? value : 'digest' in value ? value.digest : toJson(value, 0);
  const cell = safe(text).replace(FORMULA, "$1'");
  return /[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

export function csvLine(columns: readonly string[], row: Row): string {
  const cells: Readonly<Record<string, unknown>> = { ...row, ...row.spent };
  return columns.map((column) => cellOf(cells[column] as Cell)).join(',');
}
