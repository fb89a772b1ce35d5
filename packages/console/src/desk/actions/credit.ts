/** Changes to a key's packs of credit. */
import { type Limit, MAX, parseDuration, show, wholeNumber } from '@tallygate/core';
import { packsOf } from '../customer.js';
import type { Desk } from '../desk.js';
import type { Who } from '../keys.js';
import { amount } from '../text.js';
import type { Figures, Pack } from '../views.js';
import { type Action, moved, parseAmount, refuse } from './step.js';

interface Wallet {
  readonly limit: Limit;
  readonly packs: readonly Pack[];
  figures(): Promise<Figures>;
}

async function walletOf(desk: Desk, who: Who, name: string | undefined): Promise<Wallet> {
  const limit = (await desk.entryFor(desk.catalog.limit(name), who)) as Limit;
  const figures = async (): Promise<Figures> => ({
    'Credit left': (await packsOf(desk, limit)).reduce((sum, { left }) => sum + left, 0),
  });
  return { limit, packs: await packsOf(desk, limit), figures };
}

export const addCredit: Action = async (desk, who, change) => {
  const units = parseAmount(change.amount);
  const priority = wholeNumber('priority', change.priority ?? 0, -MAX, MAX);
  const ends = change.for === undefined ? change.until : desk.now() + parseDuration('for', change.for);
  if (ends && ends <= desk.now()) throw refuse('the pack would have expired by now, so there is nothing to undo');
  const { limit, packs, figures } = await walletOf(desk, who, change.name);
  if (packs.some(({ id }) => id === change.target))
    throw refuse(`this key has had a pack ${show(change.target)}: give another id`);
  return {
    what: `Add ${amount(units)} of credit to ${limit.name}`,
    figures,
    foresee: (before) => moved(before, { 'Credit left': units }),
    async apply({ id }) {
      const pack = {
        id: change.target ?? `support-${id}`,
        amount: units,
        priority,
        expiresAt: ends ? new Date(ends) : undefined,
      };
      await desk.limiter.credits(limit).add(pack);
      return { action: 'revoke-credit', name: change.name, target: pack.id };
    },
  };
};

export const revokeCredit: Action = async (desk, who, { name, target }) => {
  const { limit, packs, figures } = await walletOf(desk, who, name);
  const pack = packs.find(({ id }) => id === target);
  if (!pack?.left)
    throw refuse(pack ? `nothing is left of the pack ${show(target)}` : `this key has no pack ${show(target)}`);
  return {
    what: `Revoke what is left of the pack ${pack.id} of ${limit.name}`,
    warning: pack.spent > 0 ? `The ${amount(pack.spent)} that they have spent of it stays spent.` : undefined,
    figures,
    foresee: (before) => moved(before, { 'Credit left': -pack.left }),
    async apply() {
      const taken = await desk.limiter.credits(limit).revoke(pack.id);
      return taken > 0
        ? { action: 'add-credit', name, amount: taken, priority: pack.priority, until: pack.expiresAt }
        : undefined;
    },
  };
};
