/** Callers build a new limit object for every call, so parsed policies are found again by their fields. */
import { Cache } from '../base/cache.js';
import { isCampaign } from '../input/window.js';
import type { Policy } from '../jobs/policy.js';
import { LIMIT_FIELDS, OPERATION_FIELDS, type PolicyInput, parsePolicy } from './limit.js';

interface Known {
  readonly input: Record<keyof PolicyInput, unknown>;
  readonly policy: Policy;
}

const byName: Cache<Known[]> = new Cache(1000);
const VARIANTS_PER_NAME: number = 8;
/** Most calls are for the same limit as the one before. */
let latest: Known | undefined;

const FIELDS = [...LIMIT_FIELDS].filter((field) => !OPERATION_FIELDS.includes(field as never)) as (keyof PolicyInput)[];

function instantOf(value: unknown): unknown {
  return value instanceof Date ? value.getTime() : value;
}

/** A Date, a list or a campaign can change under the cache, so it keeps copies. */
function copyOf(value: unknown): unknown {
  if (isCampaign(value)) return [instantOf(value.from), instantOf(value.until)];
  return Array.isArray(value) ? [...value] : instantOf(value);
}

function sameList(a: unknown, b: unknown): boolean {
  return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((x, i) => x === b[i]);
}

/** A loop over the fields would take several times as long. A test holds this list to `LIMIT_FIELDS`. */
function matches({ input: known }: Known, input: PolicyInput): boolean {
  return (
    known.name === input.name &&
    (known.window === input.window || (isCampaign(input.window) && sameList(known.window, copyOf(input.window)))) &&
    known.algorithm === input.algorithm &&
    known.align === input.align &&
    known.timeZone === input.timeZone &&
    (known.anchor === input.anchor || known.anchor === instantOf(input.anchor)) &&
    known.burst === input.burst &&
    known.hold === input.hold &&
    known.shadow === input.shadow &&
    known.lease === input.lease &&
    known.afterBlock === input.afterBlock &&
    known.settleWithin === input.settleWithin &&
    known.retain === input.retain &&
    known.journal === input.journal &&
    known.rollover === input.rollover &&
    known.credits === input.credits &&
    known.overage === input.overage &&
    known.plan === input.plan &&
    (known.notifyAt === input.notifyAt || sameList(known.notifyAt, input.notifyAt)) &&
    (known.blockFor === input.blockFor || sameList(known.blockFor, input.blockFor))
  );
}

function find(input: PolicyInput): Known {
  const variants = byName.get(input.name as string) ?? [];
  for (const variant of variants) if (matches(variant, input)) return variant;
  const copies = Object.fromEntries(FIELDS.map((field) => [field, copyOf(input[field])]));
  const known = { policy: parsePolicy(input), input: copies as Known['input'] };
  byName.keep(known.policy.name, [known, ...variants.slice(0, VARIANTS_PER_NAME - 1)]);
  return known;
}

export function policyOf(input: PolicyInput): Policy {
  if (!latest || !matches(latest, input)) latest = find(input);
  return latest.policy;
}
