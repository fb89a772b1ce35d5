/** An operation as JSON, with all that another process needs to follow its charge up. Reservation ids and verdicts store it. */
import { algorithmNamed } from '../algorithms/index.js';
import { parseMarks } from '../definitions/books.js';
import { keyFrom } from '../format/parse.js';
import { LONGEST } from '../input/duration.js';
import { bound, MAX, wholeNumber } from '../input/values.js';
import { parseWindow } from '../input/window.js';
import { keyOf, type Operation } from '../jobs/operation.js';
import { Policy, parseName } from '../jobs/policy.js';

export function pack({ policy, tag, member, cost, limit, lower, holdMs, settleWithinMs }: Operation): unknown[] {
  const { algorithm, name, window, burst, shadow, mustExist } = policy;
  const rare = { member: member || undefined, timeZone: window?.timeZone, anchor: window?.anchor, burst };
  const flags = { shadow: shadow || undefined, mustExist: mustExist || undefined, paced: policy.isPaced || undefined };
  const books = {
    settleWithinMs,
    retainMs: policy.retainMs || undefined,
    journal: policy.journal || undefined,
    notifyAt: policy.marks?.map(({ given }) => given),
  };
  return [
    algorithm.name,
    name,
    window?.name,
    tag,
    cost,
    String(limit),
    String(lower),
    holdMs,
    { ...rare, ...flags, ...books },
  ];
}

export function ownerText(text: unknown): string {
  if (typeof text === 'string' && /^[\w.@%#(),/~-]*$/.test(text)) return text;
  throw new Error('not an encoded key');
}

/** Throws unless it is what `pack` gives. */
export function unpack(packed: unknown[], chargedAt: number): Operation {
  const [kind, name, window, tag, cost, limit, lower, holdMs, more] = packed;
  const {
    member = '',
    timeZone,
    anchor,
    burst,
    shadow,
    mustExist,
    paced,
    settleWithinMs,
    retainMs,
    journal,
    notifyAt,
  } = more as Record<string, unknown>;
  const algorithm = algorithmNamed(kind);
  if (!algorithm) throw new Error('not an algorithm');
  const policy = new Policy({
    algorithm,
    name: parseName(name),
    window:
      window === null ? undefined : parseWindow({ window, timeZone, anchor: anchor && new Date(anchor as number) }),
    burst: burst === undefined ? undefined : wholeNumber('burst', burst, 1, MAX),
    holdMs: wholeNumber('hold', holdMs, 0, MAX),
    shadow: shadow === true,
    mustExist: mustExist === true,
    isPaced: paced === true,
    retainMs: retainMs === undefined ? 0 : wholeNumber('retain', retainMs, 1, LONGEST),
    journal: journal === true && retainMs !== undefined,
    marks: parseMarks(notifyAt, algorithm),
  });
  // A time that no calendar can name must fail here, not in a batch that it shares with other jobs.
  policy.periodAt(wholeNumber('time', chargedAt, 0, 1e14));
  const owner = { tag: ownerText(tag || undefined), member: ownerText(member) };
  return {
    policy,
    key: keyFrom(keyOf(owner)),
    ...owner,
    settleWithinMs: settleWithinMs === undefined ? undefined : wholeNumber('settleWithin', settleWithinMs, 1, LONGEST),
    cost: wholeNumber('cost', cost, -MAX, MAX),
    limit: bound('limit', limit, -MAX, Infinity),
    lower: bound('lower', lower, -MAX, -Infinity),
    holdMs: policy.holdMs,
    chargedAt,
  };
}
