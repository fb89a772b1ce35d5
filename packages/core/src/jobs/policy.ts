import { invalid } from '../base/errors.js';
import { beside, bucketPath, pacePathOf, pathOf } from '../format/keys.js';
import { DAY, HOUR } from '../input/duration.js';
import { isTextWithin } from '../input/values.js';
import { isCalendar, longestTurnMs, type Span, type Window } from '../input/window.js';
import type { Algorithm } from './algorithm.js';

/** Where a policy counts from `start` until `end`. A path is the part of a stored key after its owner. */
export interface Period {
  readonly start: number;
  readonly end: number;
  readonly path: string;
  /** The period before, for an algorithm that reads it too. */
  readonly previousPath: string | undefined;
  /** The period before, if any of its allowance may roll over. */
  readonly rollsFrom?: string;
  readonly phase?: Span['phase'];
}

/** For how long after its hold a reservation can be settled, unless it has `settleWithin`. Twin of `LATE` in lua/lib/holds.lua. */
export const LATE_MS: number = DAY;

/** A threshold, as it was given and as it is stored: `'80%'` or `'5000'`. */
export interface Mark {
  readonly given: string | number;
  readonly text: string;
}

export interface PolicyFields {
  name: string;
  algorithm: Algorithm;
  window?: Window;
  burst?: number;
  blockFor?: readonly number[];
  resetsAfterBlock?: boolean;
  holdMs?: number;
  shadow?: boolean;
  ttlMs?: number;
  mustExist?: boolean;
  shards?: number;
  settleWithinMs?: number;
  retainMs?: number;
  journal?: boolean;
  marks?: readonly Mark[];
  lease?: number;
  isPaced?: boolean;
  rollover?: number;
  credits?: boolean;
  overage?: number;
  plan?: string;
}

/** A period with credit must outlast its refunds and late settlements, and the period that it rolls over into. */
function creditKeptMs({ window, rollover, holdMs, settleWithinMs }: PolicyFields): number {
  const followUpsMs = holdMs ? holdMs + (settleWithinMs || LATE_MS) : HOUR;
  return Math.max(followUpsMs, window && rollover !== undefined ? longestTurnMs(window) : 0);
}

/** The part of a limit or counter that is the same for every key, parsed once. */
export class Policy {
  readonly name: string;
  readonly algorithm: Algorithm;
  readonly window: Window | undefined;
  /** The length of a duration window, or 0. */
  readonly lengthMs: number;
  readonly burst: number | undefined;
  readonly blockFor: readonly number[] | undefined;
  readonly resetsAfterBlock: boolean;
  readonly holdMs: number;
  readonly shadow: boolean;
  readonly ttlMs: number;
  readonly mustExist: boolean;
  readonly shards: number;
  readonly settleWithinMs: number;
  readonly retainMs: number;
  readonly journal: boolean;
  readonly marks: readonly Mark[] | undefined;
  readonly rollover: number | undefined;
  readonly credits: boolean;
  readonly overage: number | undefined;
  /** It has one of those three, so its usage is split among them and the allowance. */
  readonly hasCredit: boolean;
  readonly plan: string | undefined;
  /** How long a window's keys last after it ends. */
  readonly keptMs: number;
  /** Another anchor or zone names other keys, so the periods that are charged are listed. */
  readonly listsPeriods: boolean;
  /** Each change is looked at by itself, for the journal, the marks or credit. */
  readonly keepsBooks: boolean;
  /** The most units that a process charges ahead, or 0. */
  readonly lease: number;
  /** Its charges keep to the limit in every span of a window's length, as well as in each window. */
  readonly isPaced: boolean;
  /** It has no feature that the plain way does not know: a charge reads and writes only its count and its lock-out. */
  readonly isPlain: boolean;
  /** A fixed window that would be plain but for `retain`, a journal or credit, and has no lock-out. */
  readonly isOnlyKept: boolean;
  /** Policies with the same path share usage. */
  readonly path: string;
  readonly blockPath: string;
  readonly pacePath: string;
  #period: Period;

  constructor(fields: PolicyFields) {
    const { algorithm, window } = fields;
    this.name = fields.name;
    this.algorithm = algorithm;
    this.window = window;
    this.lengthMs = window?.lengthMs ?? 0;
    this.burst = fields.burst;
    this.blockFor = fields.blockFor;
    this.resetsAfterBlock = fields.resetsAfterBlock ?? false;
    this.holdMs = fields.holdMs ?? 0;
    this.shadow = fields.shadow ?? false;
    this.ttlMs = fields.ttlMs ?? 0;
    this.mustExist = fields.mustExist ?? false;
    this.shards = fields.shards ?? 1;
    this.settleWithinMs = fields.settleWithinMs ?? 0;
    this.retainMs = fields.retainMs ?? 0;
    this.journal = fields.journal ?? false;
    this.marks = fields.marks;
    this.rollover = fields.rollover;
    this.credits = fields.credits ?? false;
    this.overage = fields.overage;
    this.hasCredit = this.credits || this.rollover !== undefined || this.overage !== undefined;
    this.plan = fields.plan;
    this.keptMs = Math.max(this.retainMs, this.hasCredit ? creditKeptMs(fields) : 0);
    this.listsPeriods = this.retainMs > 0 && isCalendar(window);
    this.keepsBooks = this.journal || !!this.marks || this.hasCredit;
    this.lease = fields.lease ?? 0;
    this.isPaced = fields.isPaced ?? false;
    const isSpecial =
      this.isPaced || this.marks || this.ttlMs > 0 || this.shards > 1 || this.shadow || window?.campaign;
    this.isPlain = !(isSpecial || this.keepsBooks || this.retainMs > 0);
    this.isOnlyKept = this.keptMs > 0 && algorithm.name === 'fixed' && !(isSpecial || this.blockFor);
    this.path = pathOf(fields.name, window, algorithm.keys);
    this.blockPath = beside(this.path, 'block');
    this.pacePath = pacePathOf(this.path);
    const turns = window && algorithm.keys.window !== 'one';
    this.#period = {
      start: 0,
      end: turns ? 0 : Infinity,
      path: this.path,
      previousPath: undefined,
      rollsFrom: undefined,
      phase: undefined,
    };
  }

  periodAt(instant: number): Period {
    const period = this.#period;
    if ((instant >= period.start && instant < period.end) || !this.window) return period;
    const { start, end, bucket, phase } = this.window.spanAt(instant);
    const rolls = !!this.rollover && start > (this.window.anchor ?? Infinity);
    const previous = this.algorithm.keys.readsPrevious ? this.window.spanAt(start - 1).bucket : undefined;
    this.#period = {
      start,
      end,
      path: bucketPath(this.path, bucket),
      previousPath: previous && bucketPath(this.path, previous),
      rollsFrom: rolls ? bucketPath(this.path, this.window.spanAt(start - 1).bucket) : undefined,
      phase,
    };
    return this.#period;
  }
}

/** Whether it is the time before or after a campaign. */
export function isClosed({ phase }: Period): boolean {
  return phase !== undefined && phase !== 'open';
}

export function parseName(value: unknown): string {
  if (isTextWithin(value, 128) && value.trim() !== '') return value;
  throw invalid('name', value, 'is not valid: give text of up to 128 bytes, such as "api"; equal names share usage');
}

/** Equal calls must keep one policy, by which they are folded and their refusals found. */
export function variantsBy(fields: Partial<PolicyFields>): (policy: Policy) => Policy {
  const made = new WeakMap<Policy, Policy>();
  return (policy) => {
    if (!made.has(policy)) made.set(policy, new Policy({ ...policy, ...fields }));
    return made.get(policy) as Policy;
  };
}
