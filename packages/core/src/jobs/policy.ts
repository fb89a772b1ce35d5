import { invalid } from '../base/errors.js';
import { beside, bucketPath, pacePathOf, pathOf } from '../format/keys.js';
import { isTextWithin } from '../input/values.js';
import type { Window } from '../input/window.js';
import type { Algorithm } from './algorithm.js';

/** Where a policy counts from `start` until `end`. A path is the part of a stored key after its owner. */
export interface Period {
  readonly start: number;
  readonly end: number;
  readonly path: string;
  /** The period before, for an algorithm that reads it too. */
  readonly previousPath: string | undefined;
}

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
  /** Each change is looked at by itself, for the journal or the marks. */
  readonly keepsBooks: boolean;
  /** The most units that a process charges ahead, or 0. */
  readonly lease: number;
  /** Its charges keep to the limit in every span of a window's length, as well as in each window. */
  readonly isPaced: boolean;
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
    this.keepsBooks = this.journal || !!this.marks;
    this.lease = fields.lease ?? 0;
    this.isPaced = fields.isPaced ?? false;
    this.path = pathOf(fields.name, window, algorithm.keys);
    this.blockPath = beside(this.path, 'block');
    this.pacePath = pacePathOf(this.path);
    const turns = window && algorithm.keys.window !== 'one';
    this.#period = { start: 0, end: turns ? 0 : Infinity, path: this.path, previousPath: undefined };
  }

  periodAt(instant: number): Period {
    const period = this.#period;
    if ((instant >= period.start && instant < period.end) || !this.window) return period;
    const { start, end, bucket } = this.window.spanAt(instant);
    const previous = this.algorithm.keys.readsPrevious ? this.window.spanAt(start - 1).bucket : undefined;
    this.#period = {
      start,
      end,
      path: bucketPath(this.path, bucket),
      previousPath: previous && bucketPath(this.path, previous),
    };
    return this.#period;
  }
}

export function parseName(value: unknown): string {
  if (isTextWithin(value, 128) && value.trim() !== '') return value;
  throw invalid('name', value, 'is not valid: give text of up to 128 bytes, such as "api"; equal names share usage');
}
