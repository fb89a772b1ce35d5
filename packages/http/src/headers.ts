import { type Engine, invalid, type LimitStatus, oneOf, type Policy, type Tally } from '@tallygate/core';

const FORMATS = ['draft-10', 'draft-7', 'draft-6', 'legacy'] as const;

/** A draft of the IETF RateLimit header fields, or `'legacy'` for `X-RateLimit-*`. */
export type HeaderFormat = (typeof FORMATS)[number];

export const DEFAULT_HEADERS: readonly HeaderFormat[] = ['draft-10'];

/** One limit that the response tells of. */
export interface AdvertisedLimit {
  readonly status: LimitStatus;
  readonly tally: Tally;
  readonly engine: Engine | undefined;
  /** The response's Retry-After, if it has one and this limit refused. */
  readonly retryAfterMs: number | null;
}

/** With no value, it removes what an earlier middleware set. */
export type HeaderField = readonly [name: string, value: string | undefined];

type Limits = readonly AdvertisedLimit[];

/** The largest integer that a structured field may hold. */
const MAX_INTEGER: number = 999_999_999_999_999;

export function parseHeaders(value: unknown): HeaderFormat[] {
  if (value === false || value === 'false') return [];
  const formats = [value].flat().map((format) => oneOf('headers', format, FORMATS));
  if (formats.includes('draft-10') && formats.includes('draft-7')) {
    throw invalid('headers', value, 'has both "draft-10" and "draft-7", which use the same field names: keep one');
  }
  // Newest last, so that its RateLimit-Policy is the one that stands.
  return FORMATS.filter((format) => formats.includes(format)).reverse();
}

export function seconds(ms: number): number {
  return Math.min(Math.ceil(ms / 1000), MAX_INTEGER);
}

const count = (number: number): number => Math.min(number, MAX_INTEGER);

/** A structured-field string is printable ASCII, so the rest is percent-encoded. */
function label(name: string): string {
  if (/^[\w .:/-]*$/.test(name)) return `"${name}"`;
  const ascii = name.replace(/[^ -~]|%/gu, (char) => encodeURIComponent(Buffer.from(char).toString()));
  return `"${ascii.replace(/["\\]/g, '\\$&')}"`;
}

function windowSeconds({ tally }: AdvertisedLimit): number | undefined {
  const windowMs = tally.operation.policy.algorithm.quotaWindowMs(tally);
  return windowMs === undefined ? undefined : seconds(windowMs);
}

const parameter = (name: string, value: number | undefined): string => (value === undefined ? '' : `;${name}=${value}`);

/** A limit's item in draft 10's RateLimit-Policy, with the figures that it was written for. */
interface PolicyItem {
  readonly quota: number;
  readonly window: number | undefined;
  readonly label: string;
  readonly text: string;
}

/** Most requests send the same item as the one before. */
const latestItems: WeakMap<Policy, PolicyItem> = new WeakMap();

function policyItem(limit: AdvertisedLimit): PolicyItem {
  const { policy } = limit.tally.operation;
  const quota = count(limit.status.limit);
  const window = windowSeconds(limit);
  const latest = latestItems.get(policy);
  if (latest?.quota === quota && latest.window === window) return latest;
  const name = latest?.label ?? label(limit.status.name);
  const { quotaUnit } = policy.algorithm;
  const unit = quotaUnit ? `;qu="${quotaUnit}"` : '';
  const item = { quota, window, label: name, text: `${name};q=${quota}${unit}${parameter('w', window)}` };
  latestItems.set(policy, item);
  return item;
}

/** A limit that refuses comes before one that does not, then the least remaining, then the latest reset. */
function tightest(limits: Limits): AdvertisedLimit {
  return limits.reduce((best, limit) => {
    const [a, b] = [best.status, limit.status];
    const order =
      Number(a.allowed) - Number(b.allowed) ||
      a.remaining - b.remaining ||
      (b.resetAfterMs ?? 0) - (a.resetAfterMs ?? 0);
    return order > 0 ? limit : best;
  });
}

/** The older drafts know a policy by its quota alone, so of limits with equal quotas only the tightest is listed. */
function olderPolicy(limits: Limits): HeaderField {
  const quotaOf = ({ status }: AdvertisedLimit): number => count(status.limit);
  const items = [...new Set(limits.map(quotaOf))].map((quota) => {
    const limit = tightest(limits.filter((each) => quotaOf(each) === quota));
    return `${quota}${parameter('w', windowSeconds(limit))}`;
  });
  return ['RateLimit-Policy', items.join(', ') || undefined];
}

/** Draft 10 asks that Retry-After be no sooner than the reset, which it can be for a limit that refills by degrees. */
function draft10ResetMs({ status: { resetAfterMs }, retryAfterMs }: AdvertisedLimit): number | null {
  return resetAfterMs === null || retryAfterMs === null ? resetAfterMs : Math.min(resetAfterMs, retryAfterMs);
}

/**
 * Draft 7 asks that the reset and Retry-After agree. The slots that are taken now are all free, or renewed, once their
 * `hold` is up.
 */
function draft7ResetMs({ status, retryAfterMs, tally: { operation } }: AdvertisedLimit): number | null {
  if (retryAfterMs !== null) return retryAfterMs;
  return status.resetAfterMs ?? (operation.policy.algorithm.isSlot ? operation.policy.holdMs : null);
}

const WRITERS: Readonly<Record<HeaderFormat, (limits: Limits) => HeaderField[]>> = {
  'draft-10'(limits) {
    let policies = '';
    let figures = '';
    for (const limit of limits) {
      const { remaining } = limit.status;
      const resetAfterMs = draft10ResetMs(limit);
      const item = policyItem(limit);
      const comma = policies && ', ';
      policies += comma + item.text;
      figures += `${comma}${item.label};r=${count(remaining)}${resetAfterMs === null ? '' : `;t=${seconds(resetAfterMs)}`}`;
    }
    return [
      ['RateLimit-Policy', policies],
      ['RateLimit', figures],
    ];
  },

  // The draft requires a window of every policy, and a reset in RateLimit.
  'draft-7'(limits) {
    const resetting = limits.filter((limit) => draft7ResetMs(limit) !== null);
    if (resetting.length === 0) return [];
    const chosen = tightest(resetting);
    const { limit, remaining } = chosen.status;
    const reset = seconds(draft7ResetMs(chosen) ?? 0);
    return [
      olderPolicy(limits.filter((each) => windowSeconds(each) !== undefined)),
      ['RateLimit', `limit=${count(limit)}, remaining=${count(remaining)}, reset=${reset}`],
    ];
  },

  'draft-6'(limits) {
    const { limit, remaining, resetAfterMs } = tightest(limits).status;
    return [
      olderPolicy(limits),
      ['RateLimit-Limit', String(count(limit))],
      ['RateLimit-Remaining', String(count(remaining))],
      ['RateLimit-Reset', resetAfterMs === null ? undefined : String(seconds(resetAfterMs))],
    ];
  },

  legacy(limits) {
    const { status, tally } = tightest(limits);
    const { limit, remaining, resetAfterMs } = status;
    return [
      ['X-RateLimit-Limit', String(limit)],
      ['X-RateLimit-Remaining', String(remaining)],
      ['X-RateLimit-Reset', resetAfterMs === null ? undefined : String(seconds(tally.now + resetAfterMs))],
    ];
  },
};

/** `limits` holds every limit that the request has met so far, so stacked middleware adds up. */
export function headersFor(formats: readonly HeaderFormat[], limits: Limits): HeaderField[] {
  if (limits.length === 0) return [];
  const only = formats.length === 1 && formats[0];
  return only ? WRITERS[only](limits) : formats.flatMap((format) => WRITERS[format](limits));
}
