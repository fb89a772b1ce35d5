/** Rows as CSV or JSON lines, on standard output. */
import { csvLine, type Row } from '../../desk/csv.js';
import { toJson } from '../format.js';

export const FORMATS = ['csv', 'jsonl'] as const;
export type Format = (typeof FORMATS)[number];

const FLUSH_AT_CHARACTERS: number = 65_536;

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
    this.#text += `${this.#format === 'csv' ? csvLine(this.#columns, row) : toJson(row, 0)}\n`;
    if (this.#text.length >= FLUSH_AT_CHARACTERS) await this.flush();
  }

  flush(): Promise<void> {
    const text = this.#text;
    this.#text = '';
    return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())));
  }
}
