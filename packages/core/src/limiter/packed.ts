/** An operation as JSON, with all that another process needs to follow its charge up. Reservation ids and verdicts store it. */
import { revive, serialise } from '../definitions/serialised.js';
import { keyFrom } from '../format/parse.js';
import { bound, MAX, wholeNumber } from '../input/values.js';
import { keyOf, type Operation } from '../jobs/operation.js';

export function pack({ policy, tag, member, cost, limit, lower, holdMs, settleWithinMs }: Operation): unknown[] {
  // The entries of a reservation share their times, so those are the operation's and not the policy's.
  const { algorithm, name, window, holdMs: _, ...rest } = serialise(policy, 'charge');
  const more = { member: member || undefined, ...rest, settleWithinMs };
  return [algorithm, name, window, tag, cost, String(limit), String(lower), holdMs, more];
}

export function ownerText(text: unknown): string {
  if (typeof text === 'string' && /^[\w.@%#(),/~-]*$/.test(text)) return text;
  throw new Error('not an encoded key');
}

/** Throws unless it is what `pack` gives. */
export function unpack(packed: unknown[], chargedAt: number): Operation {
  const [algorithm, name, window, tag, cost, limit, lower, holdMs, more] = packed;
  const { member = '', ...rest } = more as Record<string, unknown>;
  const policy = revive({ ...rest, algorithm, name, window: window ?? undefined, holdMs });
  // A time that no calendar can name must fail here, not in a batch that it shares with other jobs.
  policy.periodAt(wholeNumber('time', chargedAt, 0, 1e14));
  const owner = { tag: ownerText(tag || undefined), member: ownerText(member) };
  return {
    policy,
    key: keyFrom(keyOf(owner)),
    ...owner,
    settleWithinMs: policy.settleWithinMs || undefined,
    cost: wholeNumber('cost', cost, -MAX, MAX),
    limit: bound('limit', limit, -MAX, Infinity),
    lower: bound('lower', lower, -MAX, -Infinity),
    holdMs: policy.holdMs,
    chargedAt,
  };
}
