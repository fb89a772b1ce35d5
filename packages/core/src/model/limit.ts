import { Cache } from './cache.js';
import { type Duration, parseDuration } from './duration.js';
import { invalid } from './errors.js';
import { type Amount, bound, checkFields, flag, isAbsent, MAX, oneOf, wholeNumber } from './input.js';
import type { Operation } from './job.js';
import type { Key } from './key.js';
import { createOperation, parseCost } from './operation.js';
import { ALGORITHMS, type Algorithm, Policy, parseName } from './policy.js';
import { parseWindow, type Window } from './window.js';

/** How much one key may use. */
export interface Limit {
  /** Limits with the same name, window and key share usage. */
  name: string;
  /** 0 refuses every positive cost, and `Infinity` refuses none. It is not stored, so changing it keeps usage. */
  limit: Amount;
  /** A duration, aligned to the epoch, or `'day'`, `'week'`, `'month'` or `'year'`. A concurrency limit has none. */
  window?: Duration;
  /** Who pays. */
  key: Key;
  /** Default 1. */
  cost?: Amount;
  /** The IANA zone of a calendar window. Default UTC. */
  timeZone?: string | null;
  /** The instant that calendar periods count from, such as the start of a subscription. */
  anchor?: Date | number | string | null;
  /** Default `'fixed'`. */
  algorithm?: Algorithm;
  /** How many tokens a token bucket holds. Default `limit`. */
  burst?: Amount;
  /** The Cluster hash tag, in place of the key, to put several limits in one slot. */
  partition?: Key;
  /** A lock-out after a refusal, or a rising list of them. */
  blockFor?: Duration | readonly Duration[];
  /** How long a reservation or a concurrency slot lasts before its amount comes back. */
  hold?: Duration;
  /** Count and report as if enforced, but refuse no one. */
  shadow?: boolean;
}

type PolicyInput = Partial<Omit<Limit, 'limit' | 'key' | 'cost' | 'partition'>>;

export const LIMIT_FIELDS: ReadonlySet<string> = new Set<keyof Limit>([
  'name',
  'limit',
  'window',
  'key',
  'cost',
  'timeZone',
  'anchor',
  'algorithm',
  'burst',
  'partition',
  'blockFor',
  'hold',
  'shadow',
]);

const MAX_BLOCKS: number = 32;

function parseBlocks(value: unknown): number[] {
  const given = Array.isArray(value) ? value : [value];
  const blocks = given.length <= MAX_BLOCKS ? Array.from(given, (block) => parseDuration('blockFor', block)) : [];
  const rising = blocks.every((block, index) => block >= (blocks[index - 1] ?? 0));
  if (blocks.length >= 1 && rising) return blocks;
  throw invalid(
    'blockFor',
    value,
    `is not valid: give up to ${MAX_BLOCKS} durations, shortest first, such as ["1m", "10m"]`,
  );
}

function windowOf(kind: Algorithm, input: PolicyInput): Window | undefined {
  if (kind === 'concurrency') {
    for (const field of ['window', 'timeZone', 'anchor'] as const) {
      if (!isAbsent(input[field])) throw invalid(field, input[field], 'does not apply to concurrency: leave it out');
    }
    if (input.hold !== undefined) return undefined;
    throw invalid('hold', input.hold, 'is not valid for concurrency: say how long a slot may last, such as "1m"');
  }
  const window = parseWindow(input);
  if (kind === 'fixed' || window.lengthMs > 0) return window;
  throw invalid('window', input.window, `is a calendar unit: the ${kind} algorithm needs a duration, such as "1d"`);
}

export function parsePolicy(input: PolicyInput): Policy {
  const { algorithm, burst, blockFor, hold } = input;
  const name = parseName(input.name);
  const kind = algorithm === undefined ? 'fixed' : oneOf('algorithm', algorithm, ALGORITHMS);
  if (burst !== undefined && kind !== 'token-bucket') {
    throw invalid('burst', burst, 'applies to a token bucket only: set algorithm to "token-bucket"');
  }
  return new Policy({
    name,
    kind,
    window: windowOf(kind, input),
    burst: burst === undefined ? undefined : wholeNumber('burst', burst, 1, MAX),
    blockFor: blockFor === undefined ? undefined : parseBlocks(blockFor),
    holdMs: hold === undefined ? 0 : parseDuration('hold', hold),
    shadow: flag('shadow', input.shadow),
  });
}

/** Callers build a new limit object for every call, so parsed policies are found again by their fields. */
const parsed: Cache<{ input: PolicyInput; policy: Policy }[]> = new Cache(1000);
const VARIANTS_PER_NAME: number = 8;

function sameBlocks(a: PolicyInput['blockFor'], b: PolicyInput['blockFor']): boolean {
  return a === b || (Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((x, i) => x === b[i]));
}

function samePolicy(known: PolicyInput, input: PolicyInput): boolean {
  return (
    known.window === input.window &&
    known.algorithm === input.algorithm &&
    known.timeZone === input.timeZone &&
    known.anchor === (input.anchor instanceof Date ? input.anchor.getTime() : input.anchor) &&
    known.burst === input.burst &&
    known.hold === input.hold &&
    known.shadow === input.shadow &&
    sameBlocks(known.blockFor, input.blockFor)
  );
}

export function policyOf(input: PolicyInput): Policy {
  const variants = parsed.get(input.name as string) ?? [];
  for (const variant of variants) if (samePolicy(variant.input, input)) return variant.policy;

  const policy = parsePolicy(input);
  const { window, algorithm, timeZone, anchor, burst, hold, shadow, blockFor } = input;
  // A Date or a list can change under the cache, so it keeps copies.
  const copy: PolicyInput = {
    window,
    algorithm,
    timeZone,
    anchor: anchor instanceof Date ? anchor.getTime() : anchor,
    burst,
    hold,
    shadow,
    blockFor: Array.isArray(blockFor) ? [...blockFor] : blockFor,
  };
  parsed.keep(policy.name, [{ input: copy, policy }, ...variants.slice(0, VARIANTS_PER_NAME - 1)]);
  return policy;
}

export function parseAllowance(value: unknown): number {
  return bound('limit', value, 0, Infinity);
}

/** Most limits have no other fields, and comparing with these takes a fraction of the time of a lookup. */
function hasOnlyCommonFields(input: Limit): boolean {
  for (const field in input) {
    if (field !== 'name' && field !== 'limit' && field !== 'window' && field !== 'key' && field !== 'cost')
      return false;
  }
  return input?.name !== undefined;
}

export function parseLimit(input: Limit): Operation {
  if (!hasOnlyCommonFields(input)) checkFields('a limit', input, LIMIT_FIELDS);
  const policy = policyOf(input);
  const cost = input.cost === undefined ? 1 : parseCost(input.cost);
  return createOperation(policy, input.key, input.partition, cost, parseAllowance(input.limit), 0);
}
