import { type AlgorithmName, type Alignment, chooseAlgorithm } from '../algorithms/index.js';
import { invalid } from '../base/errors.js';
import { type Duration, parseDuration } from '../input/duration.js';
import type { Key } from '../input/key.js';
import { type Amount, flag, isAbsent, isTextWithin, MAX, oneOf, wholeNumber } from '../input/values.js';
import { type Campaign, parseWindow, type Window } from '../input/window.js';
import type { Algorithm } from '../jobs/algorithm.js';
import { Policy, parseName } from '../jobs/policy.js';
import { type BookOptions, parseBooks, parseMarks } from './books.js';
import { type CreditOptions, parseCredit } from './credit.js';
import { parseLease } from './lease.js';
import type { SizeText, WindowText } from './literals.js';

/** How much one key may use. */
export interface Limit<Window extends string = string, Size extends string = string>
  extends BookOptions,
    CreditOptions {
  /** Limits with the same name, window and key share usage. */
  name: string;
  /** 0 refuses every positive cost, and `Infinity` refuses none. It is not stored, so changing it keeps usage. */
  limit: number | bigint | SizeText<Size>;
  /** A duration, or `'day'`, `'week'`, `'month'` or `'year'`, or one campaign. A concurrency limit has none. */
  window?: number | WindowText<Window> | Campaign;
  /** Who pays. */
  key: Key;
  /** Default 1. */
  cost?: Amount;
  /** The IANA zone of a calendar window. Default UTC. */
  timeZone?: string | null;
  /** The instant that calendar periods count from, such as the start of a subscription. */
  anchor?: Date | number | string | null;
  /** Default `'fixed'`. */
  algorithm?: AlgorithmName;
  /** Whether a fixed duration window starts at multiples of its length (the default), or at the key's first charge. */
  align?: Alignment;
  /** How many tokens a token bucket holds. Default `limit`. */
  burst?: Amount;
  /** The Cluster hash tag, in place of the key, to put several limits in one slot. */
  partition?: Key;
  /** A lock-out after a refusal, or a rising list of them. */
  blockFor?: Duration | readonly Duration[];
  /** `'reset'`: when a lock-out ends, usage starts from 0. Default `'keep'`. */
  afterBlock?: 'keep' | 'reset';
  /** How long a reservation or a concurrency slot lasts before its amount comes back. */
  hold?: Duration;
  /** Count and report as if enforced, but refuse no one. */
  shadow?: boolean;
  /**
   * Marks such as `['80%', '100%', 5000]`. Each gives one `threshold` event for each key and window. A limit of
   * `Infinity` has no percentages, so give it amounts.
   */
  notifyAt?: readonly (string | number)[];
  /** For a fixed window: a process charges up to this many units at once, and spends them with no round trip. */
  lease?: Amount;
  /** The plan that these terms are from, which a decision's entry repeats. `definePlans` sets it. */
  plan?: string;
}

/** The fields that are an operation's own, and no part of its policy. */
export const OPERATION_FIELDS = ['limit', 'key', 'cost', 'partition'] as const;

export type PolicyInput = Partial<Omit<Limit, (typeof OPERATION_FIELDS)[number]>>;

export const LIMIT_FIELDS: ReadonlySet<string> = new Set(
  Object.keys({
    name: 0,
    limit: 0,
    window: 0,
    key: 0,
    cost: 0,
    timeZone: 0,
    anchor: 0,
    algorithm: 0,
    align: 0,
    burst: 0,
    partition: 0,
    blockFor: 0,
    afterBlock: 0,
    hold: 0,
    shadow: 0,
    settleWithin: 0,
    retain: 0,
    journal: 0,
    notifyAt: 0,
    lease: 0,
    rollover: 0,
    credits: 0,
    overage: 0,
    plan: 0,
  } satisfies Record<keyof Limit, 0>),
);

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

function windowOf({ name, keys, calendars }: Algorithm, input: PolicyInput): Window | undefined {
  if (keys.window === 'none') {
    for (const field of ['window', 'timeZone', 'anchor'] as const) {
      if (!isAbsent(input[field])) throw invalid(field, input[field], `does not apply to ${name}: leave it out`);
    }
    return undefined;
  }
  const window = parseWindow(input);
  if (calendars || window.lengthMs > 0) return window;
  const kind = window.campaign ? 'campaign' : 'calendar unit';
  throw invalid('window', input.window, `is a ${kind}: the ${name} algorithm needs a duration, such as "1d"`);
}

function resetsAfterBlock({ afterBlock = 'keep', blockFor, hold, retain }: PolicyInput, hasCredit: boolean): boolean {
  if (oneOf('afterBlock', afterBlock, ['keep', 'reset']) === 'keep') return false;
  if (blockFor === undefined) throw invalid('afterBlock', afterBlock, 'needs a lock-out: give blockFor, such as "1h"');
  if (retain !== undefined)
    throw invalid('afterBlock', afterBlock, 'would wipe out the history: leave out afterBlock or retain');
  if (hasCredit) throw invalid('afterBlock', afterBlock, 'would wipe out what credit has paid for: leave it out');
  if (hold === undefined) return true;
  throw invalid('afterBlock', afterBlock, 'would wipe out open holds: leave out afterBlock or hold');
}

export function parsePlanName(value: unknown): string {
  if (isTextWithin(value, 128) && value.trim() !== '') return value;
  throw invalid('plan', value, 'is not valid: give text of up to 128 bytes, such as "pro"');
}

export function parsePolicy(input: PolicyInput): Policy {
  const { burst, blockFor, hold } = input;
  const name = parseName(input.name);
  const algorithm = chooseAlgorithm(input.algorithm, input.align);
  if (burst !== undefined && !algorithm.burst) {
    throw invalid('burst', burst, 'applies to a token bucket only: set algorithm to "token-bucket"');
  }
  const window = windowOf(algorithm, input);
  if (algorithm.isSlot && hold === undefined) {
    throw invalid('hold', hold, `is not valid for ${algorithm.name}: say how long a slot may last, such as "1m"`);
  }
  if (algorithm.book && algorithm.marks && input.notifyAt !== undefined && hold !== undefined) {
    throw invalid(
      'notifyAt',
      input.notifyAt,
      `cannot tell the holds of one ${algorithm.name} window from the next: leave out hold or align`,
    );
  }
  const credit = parseCredit(input, algorithm, window);
  return new Policy({
    name,
    algorithm,
    window,
    burst: burst === undefined ? undefined : wholeNumber('burst', burst, 1, MAX),
    blockFor: blockFor === undefined ? undefined : parseBlocks(blockFor),
    resetsAfterBlock: resetsAfterBlock(
      input,
      Object.values(credit).some((value) => value !== undefined),
    ),
    holdMs: hold === undefined ? 0 : parseDuration('hold', hold),
    shadow: flag('shadow', input.shadow),
    marks: parseMarks(input.notifyAt, algorithm),
    ...parseBooks(input, algorithm),
    lease: parseLease(input, algorithm),
    ...credit,
    plan: input.plan === undefined ? undefined : parsePlanName(input.plan),
  });
}
