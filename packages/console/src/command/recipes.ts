/** Each command: its own options, and how it is made from them and from its words. */
import { MAX, oneOf, parseName, parseNote, parseOverride, parseWindow, wholeNumber } from '@tallygate/core';
import { plainNumber } from '../desk/text.js';
import type { Change } from '../desk/views.js';
import { misuse, type Report } from './command.js';
import { audit } from './commands/audit.js';
import { credits } from './commands/credits.js';
import { doctor } from './commands/doctor.js';
import { explain } from './commands/explain.js';
import { exportAll, KINDS, whileWriting } from './commands/export.js';
import { grant } from './commands/grant.js';
import { inspect } from './commands/inspect.js';
import { list } from './commands/list.js';
import { clearOverride, override, overrides } from './commands/override.js';
import { reset } from './commands/reset.js';
import { resetDeclared } from './commands/reset-declared.js';
import { exportKey } from './commands/statement.js';
import { top } from './commands/top.js';
import { topRefused } from './commands/top-refused.js';
import { unblock } from './commands/unblock.js';
import { type Context, needsConfig } from './context.js';
import { FORMATS } from './export/output.js';
import { parseWallTime } from './export/selection.js';
import type { Option, Values } from './options.js';
import { parseSubject, type Subject } from './subject.js';
import type { Calendar } from './windows.js';

export type Command = (context: Context) => Promise<Report>;

/** What was typed after the command's name. */
export class Input {
  readonly command: string;
  readonly words: readonly string[];
  readonly values: Values;
  readonly name: string | undefined;
  readonly note: string | undefined;

  constructor(command: string, words: readonly string[], values: Values) {
    this.command = command;
    this.words = words;
    this.values = values;
    this.name = values.name === undefined ? undefined : parseName(values.name);
    this.note = parseNote(values.note);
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

const CALENDAR: readonly Option[] = ['time-zone', 'anchor'];

function calendarIn({ 'time-zone': timeZone, anchor }: Values): Calendar {
  const checked = parseWindow({ window: 'month', timeZone, anchor });
  return { timeZone: timeZone === undefined ? undefined : checked.timeZone, anchor };
}

/** With a config, a name that is not declared goes no further. */
function nameIn<Name extends string | undefined>({ desk, hasConfig }: Context, name: Name): Name {
  return hasConfig && name !== undefined ? (desk.catalog.named(name)[0]?.name as Name) : name;
}

function creditChange({ words: [, verb, word], values }: Input): Omit<Change, 'key'> | undefined {
  const isAdding = verb !== undefined && oneOf('what to do', verb, ['add', 'revoke']) === 'add';
  if (!isAdding && (values.id ?? values.for ?? values.priority) !== undefined) {
    throw misuse('--id, --for and --priority go with credits <key> add <amount>');
  }
  if (verb === undefined) return undefined;
  if (word === undefined) throw misuse('write credits <key> add <amount>, or credits <key> revoke <pack>');
  if (!isAdding) return { action: 'revoke-credit', target: word };
  return { action: 'add-credit', amount: word, target: values.id, for: values.for, priority: values.priority };
}

function overrideWith(limit: string, subject: Subject, { name, values }: Input): Command {
  const to = parseOverride({ limit: plainNumber(limit), for: values.for, note: values.note });
  // One number seldom suits both a minute's limit and a month's.
  if (name === undefined && !values.all && to.limit > 0 && to.limit < Infinity) {
    throw misuse(
      'override needs to know which limit to change: add --name <name>, or --all for every limit of the key',
    );
  }
  return (context) => override(context, subject, nameIn(context, name), to);
}

export const COMMANDS: Readonly<Record<string, Recipe>> = {
  inspect: {
    options: ['name', 'as', ...CALENDAR],
    make(input) {
      const [subject, calendar] = [input.subject(), calendarIn(input.values)];
      return (context) =>
        context.hasConfig
          ? explain(context.desk, subject, input.name)
          : inspect(context, subject, input.name, calendar);
    },
  },
  reset: {
    options: ['name', 'all', 'as', 'dry-run', 'note', ...CALENDAR],
    make(input) {
      const [subject, { name, values }] = [input.subject(), input];
      if ((name === undefined) === !values.all) throw misuse('reset needs either --name <name> or --all');
      const calendar = calendarIn(values);
      const dryRun = values['dry-run'] === true;
      return (context) =>
        context.hasConfig
          ? resetDeclared(context.desk, subject, name, dryRun, input.note)
          : reset(context, subject, name, dryRun, calendar, input.note);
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
      return async (context) => {
        const [known, database] = [nameIn(context, name), await context.database()];
        return values.refused ? topRefused(database, known, count) : top(database, known, count, calendar);
      };
    },
  },
  doctor: {
    options: [],
    make(input) {
      input.noKey();
      return async (context) => doctor(await context.database());
    },
  },
  list: {
    options: [],
    make(input) {
      input.noKey();
      return async (context) => list(await context.database());
    },
  },
  block: {
    options: ['name', 'as', 'for', 'note'],
    make: (input) => overrideWith('0', input.subject(), input),
  },
  unblock: {
    options: ['name', 'as', 'note'],
    make(input) {
      const subject = input.subject();
      return (context) => unblock(context, subject, nameIn(context, input.name), input.note);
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
      if (!values.clear || (limit ?? values.for) !== undefined) {
        throw misuse('override needs either --limit <number>, or --clear with no --limit or --for');
      }
      return ({ desk }) => clearOverride(desk, subject, name, input.note);
    },
  },
  overrides: {
    options: ['name', 'as'],
    make(input) {
      const subject = input.words.length > 0 ? input.subject() : undefined;
      return (context) => overrides(context.desk, subject, nameIn(context, input.name));
    },
  },
  grant: {
    options: ['name', 'as', 'note', 'window', 'partition', ...CALENDAR],
    make(input) {
      const [subject, { name, values, words }] = [input.subject(1), input];
      if (words[1] === undefined || name === undefined) {
        throw misuse('grant needs an amount and a limit: write grant <key> <amount> --name <name>');
      }
      const units = wholeNumber('amount', plainNumber(words[1]), 1, MAX, 'INVALID_AMOUNT');
      const { window, 'time-zone': timeZone, anchor, partition } = values;
      return (context) => grant(context, subject, name, units, { window, timeZone, anchor, partition }, input.note);
    },
  },
  export: {
    options: ['name', 'as', 'at', 'journal', 'format', 'kind', ...CALENDAR],
    make(input) {
      const { name, values } = input;
      const subject = input.words.length > 0 ? input.subject() : undefined;
      if (name === undefined) throw misuse('export needs the name of a limit or counter: write export --name <name>');
      const format = oneOf('--format', values.format ?? (values.json ? 'jsonl' : 'csv'), FORMATS);
      if (values.json && format === 'csv') throw misuse('--json and --format csv ask for different things: keep one');
      const at = values.at === undefined ? undefined : parseWallTime(values.at);
      const kind = values.kind === undefined ? undefined : oneOf('--kind', values.kind, KINDS);
      const options = { name, format, at, kind, journal: values.journal === true, calendar: calendarIn(values) };
      return async (context) => {
        if (subject && !context.hasConfig) throw needsConfig('the export of one key');
        if (subject) return whileWriting(exportKey(context.desk, subject, options));
        const known = nameIn(context, name);
        return whileWriting(exportAll(await context.database(), { ...options, name: known }));
      };
    },
  },
  credits: {
    options: ['name', 'as', 'id', 'for', 'priority', 'note'],
    make(input) {
      const [subject, change] = [input.subject(2), creditChange(input)];
      return async ({ desk, hasConfig }) => {
        if (hasConfig) return credits(desk, subject, input.name, change, input.note);
        throw needsConfig('credits');
      };
    },
  },
  audit: {
    options: ['as', 'count'],
    make(input) {
      const subject = input.words.length > 0 ? input.subject() : undefined;
      const count = wholeNumber('--count', input.values.count ?? 20, 1, 100_000);
      return ({ desk }) => audit(desk, subject, count);
    },
  },
};
