/** Changes to what one key has used or may use. */
import { type Limit, payerOf, show, statusOf, type Tally, TallygateError } from '@tallygate/core';
import { amount } from '../text.js';
import type { Figures } from '../views.js';
import { type Action, instant, moved, parseAmount, refuse, usageFigures } from './step.js';

export function grantEndOf(tally: Tally): number {
  return Math.min(tally.period.end, tally.now + (statusOf(tally).resetAfterMs ?? 0));
}

export const grant: Action = async (desk, who, change) => {
  const [known, units] = [desk.catalog.limit(change.name), parseAmount(change.amount)];
  const limit = (await desk.entryFor(known, who)) as Limit;
  if (!desk.operationOf(limit).policy.algorithm.grants) {
    throw refuse(`${show(known.name)} has no window for a grant to last for: raise the key's limit with an override`);
  }
  return {
    what: `Grant ${amount(units)} of ${known.name} for this period`,
    figures: () => usageFigures(desk, limit),
    foresee: (before) => moved(before, { Granted: units, Limit: units }),
    async apply() {
      await desk.limiter.grant(limit, units);
      const until = grantEndOf(await desk.peek(limit));
      return { action: 'take-back', name: change.name, amount: units, until };
    },
  };
};

export const takeBack: Action = async (desk, who, change) => {
  const [known, units] = [desk.catalog.limit(change.name), parseAmount(change.amount)];
  const limit = (await desk.entryFor(known, who)) as Limit;
  const { granted, now, operation: peeked } = await desk.peek(limit);
  if (now >= (change.until ?? 0) || granted < units) throw refuse('the grant has ended, so there is nothing to undo');
  return {
    what: `Take back the grant of ${amount(units)} of ${known.name}`,
    figures: () => usageFigures(desk, limit),
    foresee: (before) => moved(before, { Granted: -units, Limit: -units }),
    async apply() {
      const operation = {
        ...desk.operationOf(limit),
        cost: -units,
        chargedAt: peeked.policy.window?.campaign?.from ?? now,
      };
      await desk.engine.stores.run({ verb: 'grant', operations: [operation] });
      return undefined;
    },
  };
};

export const reset: Action = async (desk, who, change) => {
  const known = desk.catalog.one(change.name);
  const entry = await desk.entryFor(known, who);
  const { retainMs, credits } = desk.operationOf(entry).policy;
  async function read(): Promise<Figures> {
    const tally = await desk.peek(entry);
    const held: Figures = tally.operation.policy.holdMs > 0 ? { Held: tally.held ?? 0 } : {};
    if ('counter' in entry) return { Free: tally.found ? tally.value : 'not set', ...held };
    return { Used: statusOf(tally).used, Granted: tally.granted, ...held };
  }
  return {
    what: `Reset ${known.name}`,
    warning: [
      retainMs > 0 && !('counter' in entry) && 'This takes the usage of this period off the bill.',
      credits && 'Credit that they have spent does not come back.',
      'It ends any open holds, and cannot be undone.',
    ]
      .filter(Boolean)
      .join(' '),
    // A reset is how a corrupt value is mended.
    figures: () =>
      read().catch((error: unknown) => {
        if (error instanceof TallygateError && error.code === 'CORRUPT_VALUE') return { Used: 'corrupt' };
        throw error;
      }),
    foresee: (before) => Object.fromEntries(Object.keys(before).map((name) => [name, name === 'Free' ? 'not set' : 0])),
    apply: async () => void (await desk.limiter.reset(entry)),
  };
};

export const unblock: Action = async (desk, who, change) => {
  const known = desk.catalog.limit(change.name);
  const limit = (await desk.entryFor(known, who)) as Limit;
  const operation = desk.operationOf(limit);
  const { stores } = desk.engine;
  async function figures(): Promise<Figures> {
    // Straight from the store, since a decision shows a ban as a lock-out too.
    const [{ tallies }, pauses] = await Promise.all([
      stores.run({ verb: 'peek', operations: [operation] }),
      stores.overrides.find([{ key: payerOf(operation).id, name: known.name, isPause: true }]),
    ]);
    const { blockedUntil = 0, now = 0 } = tallies[0] ?? {};
    const until = Math.max(blockedUntil, pauses[0]?.until ?? 0);
    return { 'Blocked until': until > now ? instant(until) : 'not blocked' };
  }
  return {
    what: `Lift the lock-out from ${known.name}`,
    warning: 'Usage stays, so a limit that is still spent locks them out again. Grant more, or reset it.',
    figures,
    foresee: () => ({ 'Blocked until': 'not blocked' }),
    apply: async () => void (await desk.limiter.unblock(limit)),
  };
};
