/** A ban, an override and their removal each put one record in the place of another. */
import { type OverrideChange, type OverrideRecord, parseName, parseOverride, show } from '@tallygate/core';
import type { Desk } from '../desk.js';
import type { Who } from '../keys.js';
import { amount, orNull, plainNumber } from '../text.js';
import type { Figures } from '../views.js';
import { ruleOf } from '../wording.js';
import { type Action, figure, instant, refuse, type Step } from './step.js';

type Terms = NonNullable<OverrideChange['to']>;

const BANNED: string = 'banned';

function figuresOf(record: Pick<OverrideRecord, 'limit' | 'until'> | undefined): Figures {
  if (!record) return { Override: 'none' };
  return { Override: record.limit === 0 ? BANNED : figure(record.limit), Until: instant(record.until) };
}

function describe(name: string | undefined, to: Terms | undefined, from: OverrideRecord | undefined): string {
  const which = name ?? 'every limit';
  if (!to) return from?.limit === 0 ? `Lift the ban from ${which}` : `Remove the override of ${which}`;
  if (to.limit === 0) return `Ban from ${which}`;
  return to.limit === Infinity ? `Let through ${which}` : `Set ${which} to ${amount(to.limit)}`;
}

async function replace(desk: Desk, who: Who, name: string | undefined, to: Terms | undefined): Promise<Step> {
  const { overrides } = desk.engine.stores;
  const scope = { key: who.id, name };
  const find = async (): Promise<OverrideRecord | undefined> => (await overrides.find([scope]))[0];
  const [from, unnamed] = await Promise.all([find(), overrides.find([{ key: who.id, name: undefined }])]);
  if (!from && !to)
    throw refuse(`this key has no override ${name === undefined ? 'without a name' : `of ${show(name)}`}`);
  const isOutranked = name !== undefined && to?.limit !== 0 && unnamed[0]?.limit === 0;
  const endsBan = from?.limit === 0 && to !== undefined && to.limit > 0;
  return {
    what: describe(name, to, from),
    warning: isOutranked
      ? 'Their ban from every limit still goes first.'
      : endsBan
        ? 'This takes the place of their ban.'
        : undefined,
    figures: async () => figuresOf(await find()),
    foresee: () => figuresOf(to && { limit: to.limit, until: desk.now() + to.forMs }),
    async apply({ note }) {
      await overrides.change({ ...scope, to: to && { ...to, note: to.note ?? note } });
      const former = from && { amount: String(from.limit), until: orNull(from.until), note: from.note };
      return { action: 'restore', name, expects: figuresOf(await find()), ...former };
    },
  };
}

/** The command knows no names unless it is given a config. */
function nameIn({ catalog }: Desk, name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  if (catalog.all.length === 0) return parseName(name);
  const limit = catalog.named(name).find((each) => 'limit' in each);
  if (limit) return limit.name;
  throw refuse(`${show(name)} is a counter, which no override covers: name a limit`);
}

/** What an override stands in for, where that is one number. */
async function ownLimit(desk: Desk, who: Who, name: string | undefined): Promise<string> {
  const known = who.key === undefined ? [] : desk.catalog.limits.filter((each) => each.name === name);
  const [own, ...others] = await desk.limitsFor(known, who).catch(() => []);
  return own && others.length === 0 ? `, in place of ${ruleOf([desk.operationOf(own)])}` : '';
}

export const override: Action = async (desk, who, change) => {
  const to = parseOverride({ limit: plainNumber(change.amount as string), for: change.for });
  const name = nameIn(desk, change.name);
  const step = await replace(desk, who, name, to);
  if (to.limit === 0) return step;
  const isShared = desk.catalog.limits.filter((each) => each.name === name).length > 1;
  const warning = step.warning ?? (isShared ? `This covers every window of ${name}.` : undefined);
  return { ...step, warning, what: step.what + (await ownLimit(desk, who, name)) };
};

export const ban: Action = (desk, who, change) => override(desk, who, { ...change, amount: 0 });

/** It takes any name, since an override may outlast its limit. */
export const clear: Action = (desk, who, { name }) =>
  replace(desk, who, name === undefined ? undefined : parseName(name), undefined);

/** The ban that a page shows may have given way to an override since. */
export const unban: Action = async (desk, who, change) => {
  const step = await clear(desk, who, change);
  if ((await step.figures()).Override === BANNED) return step;
  throw refuse('this key is no longer banned: an override has taken the place of the ban');
};

export const restore: Action = async (desk, who, { name, amount: limit, until, note }) => {
  const forMs = (until ?? Infinity) - desk.now();
  return replace(desk, who, name, limit !== undefined && forMs > 0 ? { limit: Number(limit), forMs, note } : undefined);
};
