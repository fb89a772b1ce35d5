import { invalid } from './errors.js';
import { escapeText } from './key.js';
import type { Window } from './window.js';

export const ALGORITHMS = ['fixed', 'sliding', 'token-bucket', 'concurrency'] as const;

/** How a limit counts. */
export type Algorithm = (typeof ALGORITHMS)[number];
export type Kind = Algorithm | 'counter';

/** Where a policy counts from `start` until `end`. A path is the part of a stored key after its owner. */
export interface Period {
  readonly start: number;
  readonly end: number;
  readonly path: string;
  /** The period before, which a sliding window also reads. */
  readonly previousPath: string | undefined;
}

export interface PolicyFields {
  name: string;
  kind: Kind;
  window?: Window;
  burst?: number;
  blockFor?: readonly number[];
  holdMs?: number;
  shadow?: boolean;
  ttlMs?: number;
  mustExist?: boolean;
  shards?: number;
}

/** The part of a limit or counter that is the same for every key, parsed once. */
export class Policy {
  readonly name: string;
  readonly kind: Kind;
  readonly window: Window | undefined;
  readonly burst: number | undefined;
  readonly blockFor: readonly number[] | undefined;
  readonly holdMs: number;
  readonly shadow: boolean;
  readonly ttlMs: number;
  readonly mustExist: boolean;
  readonly shards: number;
  /** Policies with the same path share usage. */
  readonly path: string;
  readonly blockPath: string;
  /** A fixed window with nothing added, which both stores charge by a shorter route. */
  readonly plain: boolean;
  #period: Period;

  constructor(fields: PolicyFields) {
    const { kind, window } = fields;
    this.name = fields.name;
    this.kind = kind;
    this.window = window;
    this.burst = fields.burst;
    this.blockFor = fields.blockFor;
    this.holdMs = fields.holdMs ?? 0;
    this.shadow = fields.shadow ?? false;
    this.ttlMs = fields.ttlMs ?? 0;
    this.mustExist = fields.mustExist ?? false;
    this.shards = fields.shards ?? 1;
    this.plain = kind === 'fixed' && !this.blockFor && !this.holdMs && !this.shadow;

    const parts = ['', escapeText(fields.name)];
    if (window) parts.push(window.name);
    if (kind === 'token-bucket') parts.push('tokens');
    if (kind === 'concurrency') parts.push('slots');
    this.path = parts.join(':');
    this.blockPath = `${this.path}:block`;
    const bucketed = window && kind !== 'token-bucket';
    this.#period = { start: 0, end: bucketed ? 0 : Infinity, path: this.path, previousPath: undefined };
  }

  periodAt(instant: number): Period {
    const period = this.#period;
    if ((instant >= period.start && instant < period.end) || !this.window) return period;
    const { start, end, bucket } = this.window.spanAt(instant);
    const previousPath = this.kind === 'sliding' ? `${this.path}:${this.window.spanAt(start - 1).bucket}` : undefined;
    this.#period = { start, end, path: `${this.path}:${bucket}`, previousPath };
    return this.#period;
  }
}

export function parseName(value: unknown): string {
  if (typeof value === 'string' && value.trim() !== '' && Buffer.byteLength(value) <= 128) return value;
  throw invalid('name', value, 'is not valid: give text of up to 128 bytes, such as "api"; equal names share usage');
}
