/** Rows as CSV or JSON lines, on standard output. */
import { type DecodedKey, quote } from '@tallygate/core';
import { toJson } from '../format.js';

export const FORMATS = ['csv', 'jsonl'] as const;
export type Format = (typeof FORMATS)[number];
export type Row = Readonly<Record<string, DecodedKey | number | undefined>>;

const FLUSH_AT_CHARACTERS: number = 65_536;
/** Where a spreadsheet would see a formula. Many take a semicolon for the separator, so a cell may start after one. */
const FORMULA: RegExp = /(^|;)(?=[\s"]*[=+\-@＝＋－＠'])/g;

function cellOf(value: Row[string]): string {
  if (value === undefined || typeof value === 'number') return String(value ?? '');
  const text = typeof value === 'string' ? value : 'digest' in value ? value.digest : toJson(value, 0);
  const safe = text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (control) => quote(control).slice(1, -1)).replace(FORMULA, "$1'");
  return /[",;]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** Writes no faster than the reader reads. */
export class Output {
  rows: number = 0;
  readonly #format: Format;
  readonly #columns: readonly string[];
  #text: string;

  constructor(format: Format, columns: readonly string[]) {
    this.#format = format;
    this.#columns = columns;
    this.#text = format === 'csv' ? `${columns.join(',')}\n` : '';
    // The write that met the error reports it.
    process.stdout.on('error', () => undefined);
  }

  async add(row: Row): Promise<void> {
    this.rows++;
    this.#text += `${this.#format === 'csv' ? this.#columns.map((column) => cellOf(row[column])).join(',') : toJson(row, 0)}\n`;
    if (this.#text.length >= FLUSH_AT_CHARACTERS) await this.flush();
  }

  flush(): Promise<void> {
    const text = this.#text;
    this.#text = '';
    return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
  }
}
