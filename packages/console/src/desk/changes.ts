/** Every change goes one way: it is checked, logged, made, and logged again with what it came to. */
import { isDeepStrictEqual } from 'node:util';
import { checkFields, digest, invalid, parseNote } from '@tallygate/core';
import { addCredit, revokeCredit } from './actions/credit.js';
import { ban, clear, override, restore, unban } from './actions/overrides.js';
import { type Action, refuse, type Step } from './actions/step.js';
import { adjust, cancelHold, set } from './actions/stock.js';
import { grant, reset, takeBack, unblock } from './actions/usage.js';
import { type Entry, isBadInput, parseChangeId, toLogged } from './audit.js';
import type { Desk } from './desk.js';
import { parseWho } from './keys.js';
import type { Change, Logged, Preview } from './views.js';

/** Who makes a change, and why. Calls with one `id` make it once. */
export interface Signature extends Pick<Logged, 'id' | 'user' | 'via'> {
  readonly note: unknown;
}

export type BareStep = Omit<Step, 'foresee'>;

const FIELDS: ReadonlySet<string> = new Set<keyof Change>([
  'action',
  'key',
  'name',
  'amount',
  'for',
  'priority',
  'target',
]);

const ACTIONS: Readonly<Record<string, Action>> = {
  grant,
  'add-credit': addCredit,
  'revoke-credit': revokeCredit,
  override,
  'clear-override': clear,
  ban,
  unban,
  unblock,
  reset,
  set,
  'cancel-hold': cancelHold,
  undo,
};

/** These come only from the log. */
const INVERSES: Readonly<Record<string, Action>> = { ...ACTIONS, 'take-back': takeBack, restore, adjust };

async function undo(...[desk, who, { target }]: Parameters<Action>): Promise<Step> {
  const entry = await desk.audit.find(parseChangeId(target));
  if (!entry?.inverse || entry.key !== who.text) throw refuse('that change cannot be undone');
  if (entry.undoneBy !== undefined) throw refuse('that change has been undone already');
  const { inverse } = entry;
  const step = await (INVERSES[inverse.action] as Action)(desk, who, inverse);
  if (inverse.expects && !isDeepStrictEqual(await step.figures(), inverse.expects)) {
    throw refuse('the override has ended or been changed since, so this cannot be undone');
  }
  return {
    ...step,
    what: `Undo: ${entry.what}`,
    async apply(context) {
      await step.apply(context);
      await desk.audit.update({ ...entry, undoneBy: context.id });
      return undefined;
    },
  };
}

async function prepare(desk: Desk, change: Change): Promise<Step> {
  checkFields('a change', change, FIELDS);
  const action = typeof change.action === 'string' && Object.hasOwn(ACTIONS, change.action) && ACTIONS[change.action];
  if (!action) throw invalid('action', change.action, `is not known: use one of ${Object.keys(ACTIONS).join(', ')}`);
  // The limiter would read it as milliseconds, which no one means who types it.
  if (typeof change.for === 'string' && /^[\d.]+$/.test(change.for.trim()))
    throw invalid('for', change.for, 'has no unit: write it as in 30m, 12h or 30d');
  return action(desk, parseWho(change.key), change);
}

export async function preview(desk: Desk, change: Change): Promise<Preview> {
  const { what, warning, figures, foresee } = await prepare(desk, change);
  const before = await figures();
  return { what, before, after: foresee(before), warning };
}

const fingerprintOf = (change: Change): string => digest(JSON.stringify(change, [...FIELDS]));

/** Logs and makes a step, which may be one that only the command knows. */
export async function record(
  desk: Desk,
  change: Change,
  step: BareStep,
  { note: typed, ...signed }: Signature,
): Promise<Entry> {
  const note = parseNote(typeof typed === 'string' ? typed.trim() : typed);
  const { action } = change;
  const name = action === 'undo' ? undefined : change.name;
  const key = parseWho(change.key).text;
  const before = await step.figures();
  const entry = {
    ...signed,
    at: desk.now(),
    action,
    key,
    name,
    what: step.what,
    before,
    note,
    fingerprint: fingerprintOf(change),
  };
  return desk.audit.once(entry, async () => {
    const inverse = await step.apply({ id: entry.id, note, before });
    return { after: await step.figures(), inverse: inverse && { ...inverse, key } };
  });
}

export async function apply(desk: Desk, change: Change, signature: Signature): Promise<Logged> {
  // Two people who undo one change make one undo.
  const id = parseChangeId(change?.action === 'undo' ? `undo-${digest(String(change.target))}` : signature.id);
  let step: Step;
  try {
    step = await prepare(desk, change);
  } catch (error) {
    // The first click may be what has left the second nothing to do.
    if (!isBadInput(error) || !(await desk.audit.find(id))) throw error;
    return toLogged(await desk.audit.outcomeOf({ id, fingerprint: fingerprintOf(change) }));
  }
  return toLogged(await record(desk, change, step, { ...signature, id }));
}
