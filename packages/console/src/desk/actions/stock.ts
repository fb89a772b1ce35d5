/** Changes to a counter's value, and to what is held. */
import {
  type CounterLimit,
  LATE_MS,
  type Limit,
  MAX,
  onReservation,
  type Policy,
  statusOf,
  wholeNumber,
} from '@tallygate/core';
import { openHolds } from '../customer.js';
import type { Desk } from '../desk.js';
import { amount, plainNumber } from '../text.js';
import type { Figures } from '../views.js';
import { type Action, moved, parseAmount, refuse } from './step.js';

const SHELF: string = 'In all';

async function figuresOf(desk: Desk, entry: Limit | CounterLimit): Promise<Figures> {
  const tally = await desk.peek(entry);
  const { found, value, held = 0 } = tally;
  if (!('counter' in entry)) return { Used: statusOf(tally).used, Held: held };
  return { [SHELF]: found ? value + held : 'not set', Held: held, Free: value };
}

function holding(total: number, { Held }: Figures): Figures {
  return { [SHELF]: total, Held: Number(Held), Free: total - Number(Held) };
}

export const set: Action = async (desk, who, change) => {
  const known = desk.catalog.counter(change.name);
  const entry = (await desk.entryFor(known, who)) as CounterLimit;
  const { lower, limit: upper } = desk.operationOf(entry);
  const total = wholeNumber(
    'amount',
    plainNumber(change.amount),
    Math.max(lower, -MAX),
    Math.min(upper, MAX),
    'INVALID_AMOUNT',
  );
  const { held = 0 } = await desk.peek(entry);
  return {
    what: `Set ${known.name} to ${amount(total)}`,
    warning: total - held < lower ? 'More than that is held, so the open holds cannot all be served.' : undefined,
    figures: () => figuresOf(desk, entry),
    foresee: (before) => holding(total, before),
    async apply({ before: { [SHELF]: former } }) {
      await known.counter.set(entry.key, total);
      // By the difference, so that what has been sold since stays sold.
      return typeof former === 'number' && former !== total
        ? { action: 'adjust', name: change.name, amount: former - total, until: (await desk.peek(entry)).period.end }
        : undefined;
    },
  };
};

export const adjust: Action = async (desk, who, change) => {
  const known = desk.catalog.counter(change.name);
  const entry = (await desk.entryFor(known, who)) as CounterLimit;
  const delta = parseAmount(change.amount, -MAX);
  if (desk.now() >= (change.until ?? Infinity)) throw refuse('that window has ended, so there is nothing to undo');
  return {
    what: delta > 0 ? `Add ${amount(delta)} to ${known.name}` : `Take ${amount(-delta)} from ${known.name}`,
    figures: () => figuresOf(desk, entry),
    foresee: (before) => holding((Number(before[SHELF]) || 0) + delta, before),
    async apply() {
      const { ok } = await known.counter.add(entry.key, delta, { policy: 'reject', label: 'undone by support' });
      if (!ok) throw refuse(`that would take ${known.name} past its bounds: set it instead`);
      return undefined;
    },
  };
};

function consequenceOf({ algorithm, shadow }: Policy): string {
  if (algorithm.isSlot) return 'The work in that slot is not stopped, and the rest of its reservation stands.';
  if (shadow) return 'This limit is in shadow, so the rest of its reservation stands, and can still be settled.';
  return 'This ends the whole reservation, so none of its holds can be settled. Only this hold comes back now: any others do when the app next uses the reservation, or when they lapse.';
}

/** Only its owner has a reservation's id. But any entry that is marked as cancelled closes the whole of it. */
export const cancelHold: Action = async (desk, who, { name, target }) => {
  const known = desk.catalog.one(name);
  const entry = await desk.entryFor(known, who);
  const tally = await desk.peek(entry);
  const hold = (await openHolds(desk, tally)).find(({ ticket }) => ticket === target);
  const gone = refuse('that hold has ended already');
  if (!hold) throw gone;
  const { ticket, amount: cost, chargedAt = tally.now, label } = hold;
  const { policy } = tally.operation;
  const { holdMs, algorithm } = policy;
  // The mark has to last while any other entry of the reservation could be settled late.
  const spans = desk.catalog.all.flatMap(({ samples }) => samples.map((each) => each.policy.settleWithinMs));
  const remembered = algorithm.isSlot ? undefined : Math.max(...spans, LATE_MS);
  const operations = [{ ...desk.operationOf(entry), cost, chargedAt, holdMs, settleWithinMs: remembered }];
  return {
    what: `Cancel the hold of ${amount(cost)} on ${known.name}${label ? ` for ${label}` : ''}`,
    warning: consequenceOf(policy),
    figures: () => figuresOf(desk, entry),
    foresee(before) {
      const after = moved(before, { Held: -cost, Used: -cost });
      // What is free may be below 0.
      return 'Free' in before ? { ...after, Free: Number(before.Free) + cost } : after;
    },
    async apply() {
      const { status } = await onReservation(desk.engine.stores, { verb: 'cancel', operations, ticket, label }, false);
      if (status === 'closed') throw gone;
      return undefined;
    },
  };
};
