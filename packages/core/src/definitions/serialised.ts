/**
 * A policy as JSON: the one form that reservation ids, verdicts and published definitions are made from. Its names are part
 * of the stored format. The compiler holds `CODECS` to `PolicyFields`, so a new field is one more row.
 */
import { algorithmNamed } from '../algorithms/index.js';
import { LONGEST } from '../input/duration.js';
import { bound, MAX, wholeNumber } from '../input/values.js';
import { CAMPAIGN, parseWindow } from '../input/window.js';
import type { Algorithm } from '../jobs/algorithm.js';
import { Policy, type PolicyFields, parseName } from '../jobs/policy.js';
import type { SerialisedPolicy } from '../jobs/shared-stores.js';
import { parseMarks } from './books.js';

/** `'charge'`: what another process needs to follow a charge up. `'definition'`: what is published for operators. */
type Use = 'charge' | 'definition';
type Unchecked = { readonly [Name in keyof SerialisedPolicy]?: unknown };

interface Codec<Value> {
  readonly uses: readonly Use[];
  write(policy: Policy): Partial<SerialisedPolicy>;
  /** For a field of a charge. An id comes from outside, so it throws on what `write` would not give. */
  read?(stored: Unchecked): Value;
}

const CHARGE: readonly Use[] = ['charge'];
const DEFINITION: readonly Use[] = ['definition'];
const BOTH: readonly Use[] = ['charge', 'definition'];
const NOT_STORED: Codec<never> = { uses: [], write: () => ({}) };

function optional(field: string, value: unknown, min: number, max: number): number | undefined {
  return value === undefined ? undefined : wholeNumber(field, value, min, max);
}

function algorithmOf({ algorithm }: Unchecked): Algorithm {
  const found = algorithmNamed(algorithm);
  if (found) return found;
  throw new Error('not an algorithm');
}

function readWindow({ window, timeZone, anchor, from, until }: Unchecked): PolicyFields['window'] {
  // As a number, an instant early in 1970 would be taken for a slip.
  const instant = (ms: unknown): unknown => ms && new Date(ms as number);
  if (window === undefined) return undefined;
  if (window === CAMPAIGN) return parseWindow({ window: { from: instant(from), until: instant(until) }, timeZone });
  return parseWindow({ window, timeZone, anchor: instant(anchor) });
}

const CODECS: { readonly [Field in keyof Required<PolicyFields>]: Codec<PolicyFields[Field]> } = {
  name: { uses: BOTH, write: ({ name }) => ({ name }), read: ({ name }) => parseName(name) },
  algorithm: { uses: BOTH, write: ({ algorithm }) => ({ algorithm: algorithm.name }), read: algorithmOf },
  window: {
    uses: BOTH,
    write: ({ window: it }) => ({ window: it?.name, timeZone: it?.timeZone, anchor: it?.anchor, ...it?.campaign }),
    read: readWindow,
  },
  burst: { uses: BOTH, write: ({ burst }) => ({ burst }), read: ({ burst }) => optional('burst', burst, 1, MAX) },
  blockFor: { uses: DEFINITION, write: ({ blockFor }) => ({ blockForMs: blockFor }) },
  resetsAfterBlock: NOT_STORED,
  holdMs: {
    uses: BOTH,
    write: ({ holdMs }) => ({ holdMs: holdMs || undefined }),
    read: ({ holdMs }) => wholeNumber('hold', holdMs, 0, MAX),
  },
  shadow: {
    uses: BOTH,
    write: ({ shadow }) => ({ shadow: shadow || undefined }),
    read: ({ shadow }) => shadow === true,
  },
  ttlMs: NOT_STORED,
  mustExist: {
    uses: CHARGE,
    write: ({ mustExist }) => ({ mustExist: mustExist || undefined }),
    read: ({ mustExist }) => mustExist === true,
  },
  isPaced: {
    uses: CHARGE,
    write: ({ isPaced }) => ({ paced: isPaced || undefined }),
    read: ({ paced }) => paced === true,
  },
  settleWithinMs: {
    uses: CHARGE,
    write: ({ settleWithinMs }) => ({ settleWithinMs: settleWithinMs || undefined }),
    read: ({ settleWithinMs }) => optional('settleWithin', settleWithinMs, 1, LONGEST),
  },
  retainMs: {
    uses: BOTH,
    write: ({ retainMs }) => ({ retainMs: retainMs || undefined }),
    read: ({ retainMs }) => optional('retain', retainMs, 1, LONGEST),
  },
  journal: {
    uses: BOTH,
    write: ({ journal }) => ({ journal: journal || undefined }),
    read: ({ journal, retainMs }) => journal === true && retainMs !== undefined,
  },
  marks: {
    uses: CHARGE,
    write: ({ marks }) => ({ notifyAt: marks?.map(({ given }) => given) }),
    read: (stored) => parseMarks(stored.notifyAt, algorithmOf(stored)),
  },
  lease: { uses: DEFINITION, write: ({ lease }) => ({ lease: lease || undefined }) },
  shards: { uses: DEFINITION, write: ({ shards }) => ({ shards: shards > 1 ? shards : undefined }) },
  rollover: {
    uses: BOTH,
    write: ({ rollover }) => ({ rollover }),
    read: ({ rollover }) => optional('rollover', rollover, 0, MAX),
  },
  credits: {
    uses: BOTH,
    write: ({ credits }) => ({ credits: credits || undefined }),
    read: ({ credits }) => credits === true,
  },
  overage: {
    uses: BOTH,
    write: ({ overage }) => ({ overage: overage === Infinity ? 'Infinity' : overage }),
    read: ({ overage }) => (overage === undefined ? undefined : bound('overage', overage, 0, Infinity)),
  },
  plan: NOT_STORED,
};

const written: Record<Use, WeakMap<Policy, SerialisedPolicy>> = { charge: new WeakMap(), definition: new WeakMap() };

export function serialise(policy: Policy, use: Use): SerialisedPolicy {
  if (!written[use].has(policy)) {
    const parts = Object.values(CODECS).map((codec) => codec.uses.includes(use) && codec.write(policy));
    const fields = Object.entries(Object.assign({}, ...parts)).filter(([, value]) => value !== undefined);
    written[use].set(policy, Object.fromEntries(fields) as unknown as SerialisedPolicy);
  }
  return written[use].get(policy) as SerialisedPolicy;
}

/** The policy of a charge. */
export function revive(stored: Unchecked): Policy {
  const fields: Record<string, unknown> = {};
  for (const field in CODECS) fields[field] = CODECS[field as keyof PolicyFields].read?.(stored);
  return new Policy(fields as unknown as PolicyFields);
}
