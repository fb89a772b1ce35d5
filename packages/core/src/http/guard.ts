import type { Charge } from '../limiter/charge.js';
import type { Engine } from '../limiter/engine.js';
import { isReservable } from '../limiter/plan.js';
import type { LimitStatus } from '../model/decision.js';
import { TallygateError } from '../model/errors.js';
import { after, type Eventually, isPending, mapAll } from '../model/eventually.js';
import type { Operation, Tally } from '../model/job.js';
import { type Adapter, sendProblem } from './adapter.js';
import { ipKey } from './address.js';
import { type Config, type Defaults, parseConfig, type Role } from './config.js';
import { type HeaderFormat, seconds, writeHeaders } from './headers.js';
import type { GuardOptions } from './options.js';
import { followCharge } from './outcome.js';
import { MISMATCHED, type Problem, problemOf, REPLAYED } from './problems.js';
import { visitOf } from './visit.js';

const DEFAULT_HEADERS: readonly HeaderFormat[] = ['draft-10'];

/** One middleware, free of any framework: it turns a request into one decision, and the decision into a response. */
export class Guard<Request extends object, Response> {
  readonly #adapter: Adapter<Request, Response>;
  readonly #role: Role;
  readonly #config: Config<Request>;
  readonly #followsUp: boolean;
  readonly #merged: WeakMap<Defaults, Defaults> = new WeakMap();
  #proxyChecked: boolean = false;

  constructor(
    adapter: Adapter<Request, Response>,
    role: Role,
    options: GuardOptions<Request, unknown>,
    extraFields: readonly string[] = [],
  ) {
    this.#adapter = adapter;
    this.#role = role;
    this.#config = parseConfig(role, options, extraFields);
    this.#followsUp = !!this.#config.refundIf || this.#config.limits.some(({ sample }) => sample.policy.holdMs > 0);
  }

  /** Hands a `rateLimit`'s defaults on to the quotas behind it, whether or not it goes on to check the request. */
  supply(request: Request): void {
    const visit = visitOf(request);
    visit.defaults = this.#over(visit.defaults);
  }

  /** Whether the request may go on. If not, it has been answered. */
  check(request: Request, response: Response): Eventually<boolean> {
    const { limits, skip } = this.#config;
    if (limits.length === 0) return true;
    if (!skip) return this.#resolve(request, response);
    return after(skip(request), (skipped) => !!skipped || this.#resolve(request, response));
  }

  #over(inherited: Defaults | undefined): Defaults {
    const own = this.#config.defaults;
    if (!inherited || inherited === own) return own;
    let merged = this.#merged.get(inherited);
    if (!merged) {
      merged = { ...inherited, ...own };
      this.#merged.set(inherited, merged);
    }
    return merged;
  }

  #resolve(request: Request, response: Response): Eventually<boolean> {
    const { limits, idempotencyKey } = this.#config;
    const defaults = this.#role === 'quota' ? this.#over(visitOf(request).defaults) : this.#config.defaults;
    const engine = defaults.engine ?? defaults.ownEngine;
    if (!engine) {
      throw new TallygateError(
        'INVALID_OPTION',
        'quota has no limiter: give it one, or mount rateLimit({ limiter }) before it',
      );
    }
    let key: unknown;
    const sharedKey = (): unknown => {
      key ??=
        typeof defaults.key === 'function'
          ? defaults.key(request)
          : (defaults.key ?? this.#identify(request, defaults, engine));
      return key;
    };
    return after(
      mapAll(limits, (limit) => limit.resolve(request, sharedKey, engine)),
      (resolved) => {
        const operations = resolved.filter((operation) => operation !== undefined);
        if (operations.length === 0) return true;
        // An empty header is no key.
        return after(idempotencyKey?.(request), (once) =>
          this.#decide(
            request,
            response,
            engine,
            defaults,
            operations,
            once === null || once === '' ? undefined : once,
          ),
        );
      },
    );
  }

  #identify(request: Request, { ipv6Prefix }: Defaults, engine: Engine): unknown {
    for (const user of this.#adapter.users(request) as ({ id?: unknown; sub?: unknown } | undefined)[]) {
      const id = user?.id ?? user?.sub;
      if (id !== undefined && id !== null && typeof user === 'object') return id;
    }
    if (!this.#proxyChecked && this.#adapter.trustsEveryProxy(request)) {
      engine.events.warnOnce({
        code: 'TRUST_PROXY',
        message:
          'the app trusts every proxy, so a client can pick a new address in X-Forwarded-For for each request and never be limited: trust only your own proxies',
      });
    }
    this.#proxyChecked = true;
    return ipKey(this.#adapter.address(request), ipv6Prefix);
  }

  #decide(
    request: Request,
    response: Response,
    engine: Engine,
    defaults: Defaults,
    operations: Operation[],
    idempotencyKey: unknown,
  ): Eventually<boolean> {
    const mode = operations.some(isReservable) ? 'reserve' : 'consume';
    const fail = (error: unknown): boolean => {
      if (!(error instanceof TallygateError) || error.code !== 'IDEMPOTENCY_MISMATCH') throw error;
      return operations.every(({ policy }) => policy.shadow) || this.#send(response, MISMATCHED);
    };
    const answer = (charge: Charge): Eventually<boolean> => this.#answer(request, response, engine, defaults, charge);
    let charge: Eventually<Charge>;
    try {
      charge = engine.decide(operations, {
        mode,
        idempotencyKey,
        onStoreError: defaults.onStoreError,
        freesSlots: true,
      });
    } catch (error) {
      return fail(error);
    }
    return isPending(charge) ? charge.then(answer, fail) : answer(charge);
  }

  #answer(
    request: Request,
    response: Response,
    engine: Engine,
    defaults: Defaults,
    charge: Charge,
  ): Eventually<boolean> {
    const adapter = this.#adapter;
    const { refundIf, passReplays } = this.#config;
    adapter.expose(request, charge);
    // Other middleware, such as a timeout, may have answered while the store was asked.
    const answered = adapter.raw(response).headersSent;
    if (!answered) this.#report(request, response, defaults.headers ?? DEFAULT_HEADERS, charge);

    if (charge.allowed && !charge.replayed) {
      if (!this.#followsUp) return true;
      const raw = adapter.raw(response);
      const finish = followCharge(charge, raw, refundIf && ((status) => refundIf(status, request)), engine.events);
      if (raw.writableEnded) finish(raw.statusCode);
      else visitOf(request).finishes.push(finish);
      return true;
    }
    if (charge.replayed)
      return passReplays || charge.limits.every(({ shadow }) => shadow) || this.#send(response, REPLAYED);
    if (answered) return false;

    const problem = problemOf(charge);
    if (charge.retryAfterMs !== null) adapter.setHeader(response, 'Retry-After', String(seconds(charge.retryAfterMs)));
    if (!defaults.onRefused || problem.status !== 429) return this.#send(response, problem);
    adapter.setStatus(response, problem.status);
    return after(adapter.refuse(defaults.onRefused as never, request, response, charge), () => false);
  }

  #report(request: Request, response: Response, formats: readonly HeaderFormat[], { limits, tallies }: Charge): void {
    if (formats.length === 0) return;
    const { reports } = visitOf(request);
    const before = reports.length;
    for (let index = 0; index < tallies.length; index++) {
      const status = limits[index] as LimitStatus;
      if (!status.shadow && status.limit !== Infinity) reports.push({ status, tally: tallies[index] as Tally });
    }
    if (reports.length > before)
      writeHeaders(formats, reports, (name, value) => this.#adapter.setHeader(response, name, value));
  }

  #send(response: Response, problem: Problem): false {
    this.#adapter.raise?.(problem);
    sendProblem(this.#adapter, response, problem);
    return false;
  }
}

/** To a framework, a missing error means go on, and so does Express's 'route'. */
export function asError(thrown: unknown): Error {
  return typeof thrown === 'object' && thrown ? (thrown as Error) : new Error(String(thrown));
}

/** Runs a guard for a framework that goes on by a callback. A refused request has been answered, and goes no further. */
export function checkThen<Request extends object, Response>(
  guard: Guard<Request, Response>,
  request: Request,
  response: Response,
  next: (error?: Error) => void,
): void {
  let allowed: Eventually<boolean>;
  try {
    allowed = guard.check(request, response);
  } catch (error) {
    next(asError(error));
    return;
  }
  if (isPending(allowed))
    allowed.then(
      (passed) => passed && next(),
      (error) => next(asError(error)),
    );
  else if (allowed) next();
}
