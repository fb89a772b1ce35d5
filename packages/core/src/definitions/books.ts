import { invalid } from '../base/errors.js';
import { type Duration, parseDuration } from '../input/duration.js';
import { flag, isAbsent, isTextWithin, tidy, toNumber } from '../input/values.js';
import type { Algorithm } from '../jobs/algorithm.js';
import type { Mark, PolicyFields } from '../jobs/policy.js';

/** The options for keeping books, which limits and counters share. */
export interface BookOptions {
  /** With `hold`: for this long after its hold a reservation can still be settled, and how it ended is remembered. */
  settleWithin?: Duration;
  /** Keep a window's usage this long after it ends, for `limiter.usage`, and a journal's lines this long. */
  retain?: Duration;
  /** With `retain`: write a line for each final change, for `limiter.journal`. */
  journal?: boolean;
}

const MAX_MARKS: number = 16;
const MAX_PERCENT: number = 10_000;
const MAX_LABEL_BYTES: number = 128;

function parseMark(given: unknown): Mark {
  const text = tidy(given);
  const percent = typeof text === 'string' ? /^(\d{1,5}) ?%$/.exec(text)?.[1] : undefined;
  const number = toNumber(percent ?? given);
  if (
    typeof number === 'number' &&
    Number.isSafeInteger(number) &&
    number >= 1 &&
    (!percent || number <= MAX_PERCENT)
  ) {
    return { given: typeof given === 'string' ? given : number, text: `${number}${percent ? '%' : ''}` };
  }
  throw invalid('notifyAt', given, 'is not a mark: give a whole percentage such as "80%", or an amount such as 5000');
}

export function parseMarks(value: unknown, { marks, name }: Algorithm): Mark[] | undefined {
  if (value === undefined) return undefined;
  if (!marks)
    throw invalid('notifyAt', value, `does not apply to ${name}, whose usage has no window that ends: use "fixed"`);
  const given: unknown[] = Array.isArray(value) ? value : [value];
  if (given.length > MAX_MARKS) throw invalid('notifyAt', value, `is too long: give up to ${MAX_MARKS} marks`);
  return given.length > 0 ? Array.from(given, parseMark) : undefined;
}

export function parseBooks(
  { settleWithin, retain, journal: wanted, hold }: BookOptions & { hold?: unknown },
  algorithm: Algorithm,
): Pick<PolicyFields, 'settleWithinMs' | 'retainMs' | 'journal'> {
  const journal = flag('journal', wanted);
  if (settleWithin !== undefined && (hold === undefined || algorithm.isSlot)) {
    throw invalid(
      'settleWithin',
      settleWithin,
      'needs a reservation to settle: give hold, on anything but concurrency',
    );
  }
  if (retain !== undefined && !algorithm.history) {
    throw invalid(
      'retain',
      retain,
      `does not apply to ${algorithm.name}: use a fixed window of the clock, or a counter`,
    );
  }
  if (journal && retain === undefined)
    throw invalid('journal', wanted, 'needs retain: say how long its lines are kept, such as "90d"');
  return {
    settleWithinMs: settleWithin === undefined ? 0 : parseDuration('settleWithin', settleWithin),
    retainMs: retain === undefined ? 0 : parseDuration('retain', retain),
    journal,
  };
}

export function parseLabel(value: unknown): string | undefined {
  if (isAbsent(value) || value === '') return undefined;
  const text = typeof value === 'number' && Number.isFinite(value) ? String(value) : value;
  // Through UTF-8, as Redis would store it: its JSON reader refuses half of a surrogate pair.
  if (isTextWithin(text, MAX_LABEL_BYTES)) return Buffer.from(text).toString();
  throw invalid('label', value, `is not valid: give text of up to ${MAX_LABEL_BYTES} bytes`);
}
