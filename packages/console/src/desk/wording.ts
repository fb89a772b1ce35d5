/** Rules and refusals in plain words. */
import type { Decision, Operation, OverrideRecord, Policy, Tally } from '@tallygate/core';
import { amount } from './text.js';
import type { Refusal, Standing } from './views.js';

const UNITS: Readonly<Record<string, string>> = { ms: 'millisecond', s: 'second', m: 'minute', h: 'hour', d: 'day' };

function perWindow({ window, algorithm }: Policy): string {
  if (!window) return algorithm.isSlot ? 'at a time' : '';
  if (window.campaign) return 'in the campaign';
  const [, count, unit = ''] = /^(\d+)([a-z]+)$/.exec(window.name) ?? [];
  if (count === undefined) return window.lengthMs ? `per ${window.name}` : `a ${window.name}`;
  return count === '1' ? `${unit === 'h' ? 'an' : 'a'} ${UNITS[unit]}` : `per ${count} ${UNITS[unit]}s`;
}

function counterRule({ policy, lower, limit }: Operation): string {
  const bounds = [
    lower > -Infinity && `never below ${amount(lower)}`,
    limit < Infinity && `never above ${amount(limit)}`,
  ];
  return [...bounds, policy.window && `afresh once ${perWindow(policy)}`].filter(Boolean).join(', ') || 'unbounded';
}

/** `samples` has one operation for each plan. */
export function ruleOf(samples: readonly Operation[]): string {
  const [first] = samples as [Operation];
  if (first.policy.algorithm.isStock) return counterRule(first);
  const limits = samples.map(({ limit }) => limit);
  const [least, most] = [Math.min(...limits), Math.max(...limits)].map((n) => (n < Infinity ? amount(n) : 'unlimited'));
  const windows = [...new Set(samples.map(({ policy }) => perWindow(policy)))].join(' or ');
  return least === most ? `${least} ${windows}` : `${least} to ${most} ${windows}, by plan`;
}

type Figures = Pick<Standing, 'name' | 'limit' | 'remaining' | 'held'>;

function whySpent({ limit, remaining, held }: Figures, { cost, policy }: Operation): string {
  const total = amount(limit ?? 0);
  if (policy.algorithm.isSlot) return `Every slot is in use, of ${total}.`;
  const holds = held > 0 ? ` Of that, ${amount(held)} is held for unfinished work.` : '';
  return remaining
    ? `A call costs ${amount(cost)}, and only ${amount(remaining)} of ${total} is left.${holds}`
    : `They have used all ${total}.${holds}`;
}

/** `overrides` are those in force on the key. */
export function explain(
  figures: Figures,
  tally: Tally,
  { reason, retryAfterMs }: Pick<Decision, 'reason' | 'retryAfterMs'>,
  overrides: readonly OverrideRecord[],
): Refusal {
  const { name } = figures;
  const until = retryAfterMs === null ? null : tally.now + retryAfterMs;
  const stops = overrides.filter((each) => each.limit === 0 && (each.name ?? name) === name);
  const ban = stops.find(({ isPause }) => !isPause);
  if (ban) return { cause: 'banned', until, why: `They are banned from ${ban.name ?? 'every limit'}.` };
  if (stops.length > 0) return { cause: 'paused', until, why: 'The app has paused it for them.' };
  if (tally.verdict === 'blocked')
    return { cause: 'locked-out', until, why: 'They are locked out for going over the limit.' };
  if (reason === 'not-open')
    return { cause: 'not-open', until, why: `The campaign ${until ? 'has not begun' : 'is over'}.` };
  if (figures.limit === 0) return { cause: 'no-allowance', until, why: 'They have no allowance.' };
  return { cause: 'spent', until, why: whySpent(figures, tally.operation) };
}
