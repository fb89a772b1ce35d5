/** Parses the options of a middleware, once, at mount. */
import { Socket } from 'node:net';
import {
  callback,
  checkDistinct,
  checkFields,
  checkLimitCount,
  Engine,
  encodeKey,
  engineOf,
  flag,
  invalid,
  type OnStoreError,
  oneOf,
  parseMaxWait,
  parseOnStoreError,
  parseOptions,
  TallygateError,
} from '@tallygate/core';
import { openMemory } from '@tallygate/memory';
import { parseIpv6Prefix } from './address.js';
import { type HeaderFormat, parseHeaders } from './headers.js';
import type { GuardOptions, RouteLimit } from './options.js';
import { type MountedLimit, mountLimit, ROUTE_LIMIT_FIELDS } from './route-limit.js';
import { nameLimits, noteLimiter, OWN_NAME } from './unnamed.js';

export type Role = 'rateLimit' | 'quota';

/** What a `rateLimit` hands on to the quotas behind it. A field that was not given is absent. */
export interface Defaults {
  engine?: Engine;
  /** The private limiter of a `rateLimit` that was given none. It never displaces one that was given. */
  ownEngine?: Engine;
  key?: unknown;
  headers?: readonly HeaderFormat[];
  onRefused?: unknown;
  onUnavailable?: unknown;
  onStoreError?: OnStoreError;
  ipv6Prefix?: number;
  renews?: boolean;
  waitUntil?: GuardOptions<never, unknown>['waitUntil'];
}

export function engineIn({ engine, ownEngine }: Defaults): Engine | undefined {
  return engine ?? ownEngine;
}

export interface Config<Request>
  extends Pick<GuardOptions<Request, unknown, unknown[]>, 'skip' | 'refundIf' | 'idempotencyKey' | 'label'> {
  readonly defaults: Defaults;
  readonly limits: readonly MountedLimit<Request>[];
  /** `limits`, under the names that they have on this limiter. */
  limitsOn(engine: Engine): readonly MountedLimit<Request>[];
  readonly passReplays: boolean;
  /** The shortest `hold` of its limits, or Infinity if none has one. */
  readonly holdMs: number;
  /** Whether anything depends on how a request ends. */
  readonly followsUp: boolean;
  /** 0 if a request does not wait. */
  readonly maxWaitMs: number;
}

const LIMIT_ONLY_FIELDS: readonly string[] = [...ROUTE_LIMIT_FIELDS, 'counter'].filter(
  (field) => field !== 'key' && field !== 'skip',
);
const FIELDS: readonly string[] = [
  ...ROUTE_LIMIT_FIELDS,
  ...([
    'counter',
    'limits',
    'limiter',
    'headers',
    'onRefused',
    'onUnavailable',
    'onStoreError',
    'refundIf',
    'idempotencyKey',
    'label',
    'onReplay',
    'ipv6Prefix',
    'maxWait',
    'renew',
    'waitUntil',
  ] satisfies (keyof GuardOptions<never, never>)[]),
];

export function memoryEngine(): Engine {
  return new Engine(parseOptions({}), { main: openMemory, standIn: openMemory });
}

function parseDefaults(role: Role, options: GuardOptions<never, unknown>): Defaults {
  const { key, headers, onRefused, onUnavailable, onStoreError, ipv6Prefix, renew, waitUntil } = options;
  const defaults: Defaults = {};
  if (key !== undefined && typeof key !== 'function') encodeKey(key);
  if (key !== undefined) defaults.key = key;
  if (headers !== undefined) defaults.headers = parseHeaders(headers);
  if (onRefused !== undefined) defaults.onRefused = callback('onRefused', onRefused);
  if (onUnavailable !== undefined) defaults.onUnavailable = callback('onUnavailable', onUnavailable);
  if (onStoreError !== undefined) defaults.onStoreError = parseOnStoreError(onStoreError);
  if (ipv6Prefix !== undefined) defaults.ipv6Prefix = parseIpv6Prefix(ipv6Prefix);
  if (renew !== undefined) defaults.renews = flag('renew', renew);
  if (waitUntil !== undefined) defaults.waitUntil = callback('waitUntil', waitUntil);
  // Present but undefined is most likely a limiter that was not made yet, so it never means memory.
  if ('limiter' in options) defaults.engine = engineOf(options.limiter);
  else if (role === 'rateLimit') defaults.ownEngine = memoryEngine();
  return defaults;
}

type Entries<Request> = NonNullable<GuardOptions<Request, unknown>['limits']>;

function entriesOf<Request>(role: Role, options: GuardOptions<Request, unknown>): Entries<Request> {
  const own = LIMIT_ONLY_FIELDS.filter((field) => field in options).map(
    (field) => [field, Reflect.get(options, field) as unknown] as const,
  );
  // Present but undefined is most likely a setting that is missing, so it never means no limit.
  if (options.limits !== undefined || ('limits' in options && own.length === 0)) {
    const [field, value] = own.find(([, each]) => each !== undefined) ?? [];
    if (field) throw invalid(field, value, 'cannot stand beside limits: move it into the limit that it belongs to');
    checkLimitCount(options.limits);
    return options.limits as Entries<Request>;
  }
  if (own.length > 0) return [Object.fromEntries(own) as unknown as RouteLimit<Request>];
  if (role === 'rateLimit') return [];
  throw new TallygateError('INVALID_OPTION', 'quota has no limit: give name, limit and window, or limits');
}

/** Mistakes that the general checks would miss, or explain badly. */
function checkSlips(role: Role, options: unknown): void {
  const { socket, req, limiter } = Object(options) as Record<string, unknown>;
  if (socket instanceof Socket || typeof req === 'object') {
    throw new TallygateError('INVALID_OPTION', `${role} was mounted without options: write ${role}({ ... })`);
  }
  if (typeof limiter === 'string') {
    throw new TallygateError('INVALID_OPTION', 'limiter is text: for a URL, give createLimiter({ redis: url })');
  }
}

/** `extraFields` are those that the adapter reads itself. */
export function parseConfig<Request>(
  role: Role,
  options: GuardOptions<Request, unknown>,
  extraFields: readonly string[],
): Config<Request> {
  checkSlips(role, options);
  checkFields(role, options, new Set([...FIELDS, ...extraFields]));
  const defaults = parseDefaults(role, options);
  const entries = entriesOf(role, options);
  const limits = Array.from(entries, (entry) => mountLimit(entry, defaults.ownEngine && OWN_NAME, defaults.engine));
  if (defaults.engine) noteLimiter(defaults.engine);
  // Limits that depend on the request for more than the shared key can be told apart only then.
  const alike = (index: number): boolean =>
    Object.values(entries[index] ?? {}).every((value) => typeof value !== 'function');
  checkDistinct(
    limits.filter((_, index) => alike(index) && entries[index]?.key === undefined).map(({ sample }) => sample),
  );

  const holdMs = Math.min(...limits.map(({ sample }) => sample.policy.holdMs || Infinity));
  const config = {
    defaults,
    limits,
    limitsOn: nameLimits(entries, limits, defaults.ownEngine),
    holdMs,
    followsUp: holdMs < Infinity || options.refundIf !== undefined,
    maxWaitMs: parseMaxWait(options.maxWait ?? 0),
    skip: callback('skip', options.skip),
    refundIf: callback('refundIf', options.refundIf),
    idempotencyKey: callback('idempotencyKey', options.idempotencyKey),
    label: callback('label', options.label),
    passReplays: oneOf('onReplay', options.onReplay ?? 'reject', ['reject', 'pass']) === 'pass',
  };
  for (const field of ['skip', 'refundIf', 'idempotencyKey', 'label', 'onReplay', 'maxWait'] as const) {
    if (limits.length > 0 || options[field] === undefined) continue;
    throw invalid(
      field,
      options[field],
      'does nothing without a limit, and quotas do not inherit it: put it on the quota',
    );
  }
  return config;
}
