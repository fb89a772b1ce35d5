/** Changes through the desk, and how they are printed. */
import { apply } from '../desk/changes.js';
import { customer } from '../desk/customer.js';
import type { Desk } from '../desk/desk.js';
import type { Who } from '../desk/keys.js';
import type { Change, Figures, Logged, Preview } from '../desk/views.js';
import { misuse } from './command.js';
import { signed } from './context.js';
import { amount, label, safe } from './format.js';
import { keysToWrite, type Subject } from './subject.js';

/** The one key that is meant. Text that fits several is taken for the one that is in use. */
export async function chooseKey(desk: Desk, subject: Subject): Promise<Who> {
  const meanings = keysToWrite(subject);
  const inUse =
    meanings.length > 1
      ? await Promise.all(meanings.map(async ({ who }) => (await customer(desk, who)).isKnown))
      : [true];
  const [only, ...others] = meanings.filter((_, at) => inUse[at]);
  if (only && others.length === 0) return only.who;
  const choices = meanings.map(({ form }) => `--as ${form}`).join(' or ');
  throw misuse(
    `${label(subject.text)} may name ${meanings.length} different keys, so nothing was changed: add ${choices}`,
  );
}

export function make(desk: Desk, change: Change, note: string | undefined): Promise<Logged> {
  return apply(desk, change, signed(note));
}

/** Such as `Limit 60 -> 560`, for those that differ. */
export function describeFigures(before: Figures, after: Figures | undefined): string {
  if (!after) return 'not confirmed';
  const show = (value: Figures[string] = 'none'): string => (typeof value === 'number' ? amount(value) : value);
  const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  return safe(changed.map((name) => `${name} ${show(before[name])} -> ${show(after[name])}`).join('; ') || 'no change');
}

export function describeChange({ what, before, after }: Logged | Preview): string {
  return `${safe(what)}: ${describeFigures(before, after)}`;
}
