/** Each command: its own options, and how it is made from them and from its words. */
import { MAX, oneOf, parseName, parseOverride, parseWindow, wholeNumber } from '@tallygate/core';
import { type Command, misuse } from './command.js';
import { doctor } from './commands/doctor.js';
import { exportRows, KINDS } from './commands/export.js';
import { grant } from './commands/grant.js';
import { inspect } from './commands/inspect.js';
import { list } from './commands/list.js';
import { clearOverride, override, overrides } from './commands/override.js';
import { reset } from './commands/reset.js';
import { top } from './commands/top.js';
import { topRefused } from './commands/top-refused.js';
import { unblock } from './commands/unblock.js';
import { FORMATS } from './export/output.js';
import { parseWallTime } from './export/selection.js';
import type { Option, Values } from './options.js';
import { parseSubject, type Subject } from './subject.js';
import type { Calendar } from './windows.js';

/** What was typed after the command's name. */
export class Input {
  readonly command: string;
  readonly words: readonly string[];
  readonly values: Values;
  readonly name: string | undefined;

  constructor(command: string, words: readonly string[], values: Values) {
    this.command = command;
    this.words = words;
    this.values = values;
    this.name = values.name === undefined ? undefined : parseName(values.name);
  }

  noKey(fix: string = ''): void {
    if (this.words.length > 0) throw misuse(`${this.command} takes no key${fix}`);
  }

  /** `more` words may follow the key. */
  subject(more: number = 0): Subject {
    const { command, words } = this;
    const [key] = words;
    if (key === undefined) throw misuse(`${command} needs a user id or an address: write ${command} <key>`);
    if (words.length > 1 + more) {
      throw misuse(`${command} takes one key, not ${words.length - more}: quote a key that has spaces or *`);
    }
    return parseSubject(key, this.values.as);
  }
}

export interface Recipe {
  readonly options: readonly Option[];
  make(input: Input): Command;
}

/** A number as the command prints it. */
function plain(text: string): string {
  if (/^\s*unlimited\s*$/i.test(text)) return 'Infinity';
  return /^\s*\d{1,3}(,\d{3})+\s*$/.test(text) ? text.replaceAll(',', '') : text;
}

const CALENDAR: readonly Option[] = ['time-zone', 'anchor'];

function calendarIn({ 'time-zone': timeZone, anchor }: Values): Calendar {
  const checked = parseWindow({ window: 'month', timeZone, anchor });
  return { timeZone: timeZone === undefined ? undefined : checked.timeZone, anchor };
}

function overrideWith(limit: string, subject: Subject, { name, values }: Input): Command {
  const to = parseOverride({ limit: plain(limit), for: values.for, note: values.note });
  // One number seldom suits both a minute's limit and a month's.
  if (name === undefined && !values.all && to.limit > 0 && to.limit < Infinity) {
    throw misuse(
      'override needs to know which limit to change: add --name <name>, or --all for every limit of the key',
    );
  }
  return (database) => override(database, subject, name, to);
}

export const COMMANDS: Readonly<Record<string, Recipe>> = {
  inspect: {
    options: ['name', 'as', ...CALENDAR],
    make(input) {
      const [subject, calendar] = [input.subject(), calendarIn(input.values)];
      return (database) => inspect(database, subject, input.name, calendar);
    },
  },
  reset: {
    options: ['name', 'all', 'as', 'dry-run', ...CALENDAR],
    make(input) {
      const [subject, { name, values }] = [input.subject(), input];
      if ((name === undefined) === !values.all) throw misuse('reset needs either --name <name> or --all');
      const calendar = calendarIn(values);
      return (database) => reset(database, subject, name, values['dry-run'] === true, calendar);
    },
  },
  top: {
    options: ['name', 'count', 'refused', ...CALENDAR],
    make(input) {
      const { name, values } = input;
      input.noKey(': write top --name <name>');
      if (name === undefined) throw misuse('top needs the name of a limit or counter: write top --name <name>');
      const count = wholeNumber('--count', values.count ?? 10, 1, 10_000);
      const calendar = calendarIn(values);
      return (database) => (values.refused ? topRefused(database, name, count) : top(database, name, count, calendar));
    },
  },
  doctor: {
    options: [],
    make(input) {
      input.noKey();
      return doctor;
    },
  },
  list: {
    options: [],
    make(input) {
      input.noKey();
      return list;
    },
  },
  block: {
    options: ['name', 'as', 'for', 'note'],
    make: (input) => overrideWith('0', input.subject(), input),
  },
  unblock: {
    options: ['name', 'as'],
    make(input) {
      const subject = input.subject();
      return (database) => unblock(database, subject, input.name);
    },
  },
  override: {
    options: ['name', 'all', 'as', 'limit', 'for', 'note', 'clear'],
    make(input) {
      const [subject, { name, values, words }] = [input.subject(1), input];
      if (name !== undefined && values.all) throw misuse('override takes either --name <name> or --all: keep one');
      if (words[1] !== undefined && values.limit !== undefined) throw misuse('the limit is given twice: keep one');
      const limit = values.limit ?? words[1];
      if (limit !== undefined && !values.clear) return overrideWith(limit, subject, input);
      if (!values.clear || (limit ?? values.for ?? values.note) !== undefined) {
        throw misuse('override needs either --limit <number>, or --clear with no --limit, --for or --note');
      }
      return (database) => clearOverride(database, subject, name);
    },
  },
  overrides: {
    options: ['name', 'as'],
    make(input) {
      const subject = input.words.length > 0 ? input.subject() : undefined;
      return (database) => overrides(database, subject, input.name);
    },
  },
  grant: {
    options: ['name', 'as', 'window', 'partition', ...CALENDAR],
    make(input) {
      const [subject, { name, values, words }] = [input.subject(1), input];
      if (words[1] === undefined || name === undefined) {
        throw misuse('grant needs an amount and a limit: write grant <key> <amount> --name <name>');
      }
      const units = wholeNumber('amount', plain(words[1]), 1, MAX, 'INVALID_AMOUNT');
      const { window, 'time-zone': timeZone, anchor, partition } = values;
      return (database) => grant(database, subject, name, units, { window, timeZone, anchor, partition });
    },
  },
  export: {
    options: ['name', 'at', 'journal', 'format', 'kind', ...CALENDAR],
    make(input) {
      const { name, values } = input;
      input.noKey(': write export --name <name>');
      if (name === undefined) throw misuse('export needs the name of a limit or counter: write export --name <name>');
      const format = oneOf('--format', values.format ?? (values.json ? 'jsonl' : 'csv'), FORMATS);
      if (values.json && format === 'csv') throw misuse('--json and --format csv ask for different things: keep one');
      const at = values.at === undefined ? undefined : parseWallTime(values.at);
      const kind = values.kind === undefined ? undefined : oneOf('--kind', values.kind, KINDS);
      const options = { name, format, at, kind, journal: values.journal === true, calendar: calendarIn(values) };
      return (database) => exportRows(database, options);
    },
  },
};
