import {
  after,
  type Charge,
  type Eventually,
  isPending,
  isReservable,
  mapAll,
  type Operation,
  parseLabel,
  sharesUsage,
  TallygateError,
  type Warning,
} from '@tallygate/core';
import { type Config, type Defaults, engineIn, memoryEngine, parseConfig, type Role } from './config.js';
import { FollowUp } from './follow-up.js';
import { DEFAULT_HEADERS } from './headers.js';
import { addressKeyOf, sharedKeyOf } from './identity.js';
import type { GuardOptions } from './options.js';
import { HUNG_UP, MISMATCHED } from './problems.js';
import type { RequestReader } from './reader.js';
import { type Call, type Check, type RequestState, stateOf } from './request-state.js';
import { turnedAwayOperation, unlessFails } from './turned-away.js';
import { headersOf, PASS, problemFor, type Verdict } from './verdict.js';
import { SetUpWatch } from './warnings/watch.js';

const NO_ARGUMENTS: readonly unknown[] = [];

/** One middleware, free of any framework: a request goes in, and a verdict comes out. */
export class Guard<Request extends object> {
  readonly config: Config<Request>;
  readonly #reader: RequestReader<Request>;
  readonly #role: Role;
  readonly #borrowed: WeakMap<Defaults, Defaults> = new WeakMap();
  readonly #merged: WeakMap<Defaults, Defaults> = new WeakMap();
  readonly #watch: SetUpWatch<Request>;
  readonly #sharedKey: (call: Call<Request>) => unknown;

  /** `extraFields` are the options that the adapter reads itself. */
  constructor(
    reader: RequestReader<Request>,
    role: Role,
    options: GuardOptions<never, unknown, never>,
    extraFields: readonly string[] = [],
  ) {
    this.config = parseConfig(role, options as GuardOptions<Request, unknown>, extraFields);
    this.#reader = reader;
    this.#role = role;
    this.#watch = new SetUpWatch(reader, this.config, options);
    this.#sharedKey = (call) => sharedKeyOf(reader, call, this.config.defaults.key === undefined);
  }

  /** Whether a request may wait for room. Only then is it worth a signal. */
  get waits(): boolean {
    return this.config.maxWaitMs > 0;
  }

  /** Hands a `rateLimit`'s defaults on to the quotas behind it, whether or not it goes on to check the request. */
  supply(request: object, rest?: readonly unknown[]): void {
    if (this.#role !== 'rateLimit') return;
    const state = stateOf(request);
    state.defaults = this.#over(state.defaults);
    if (rest && this.config.defaults.key !== undefined) state.keyArguments = [request, ...rest];
  }

  /**
   * Charges the request, once however often it comes here. A wrapper, whose handler runs each time that it is called,
   * gives the handler's other arguments as `rest`. The callbacks get those too, and every call is charged.
   * Calls that run side by side for one request, as resolvers do, each give a `state` of their own.
   * Where the guard `waits`, `gone` aborts when the client leaves.
   */
  check(
    request: Request,
    rest: readonly unknown[] = NO_ARGUMENTS,
    state: RequestState = stateOf(request),
    gone?: AbortSignal,
  ): Eventually<Verdict> {
    const { limits, skip } = this.config;
    if (limits.length === 0) return PASS;
    this.#watch.onRequest(request);
    if (!skip) return this.#resolve(request, rest, state, gone);
    return after(skip(request, ...rest), (skipped) => (skipped ? PASS : this.#resolve(request, rest, state, gone)));
  }

  /** Counts a request that will not reach its handler. It does not wait, and does not use up its idempotency key. */
  async checkTurnedAway(request: Request, state: RequestState = stateOf(request)): Promise<Verdict> {
    const { limits, skip, limitsOn } = this.config;
    if (limits.length === 0 || (await unlessFails(() => skip?.(request)))) return PASS;
    const call = this.#callOf(request, NO_ARGUMENTS, state, undefined);
    const keys = { shared: this.#sharedKey, address: () => addressKeyOf(this.#reader, call) };
    const wanted = await Promise.all(limitsOn(call.engine).map((limit) => turnedAwayOperation(call, limit, keys)));
    // Limits whose keys differ for a user may all have come down to one address.
    const operations = wanted
      .filter((each) => each !== undefined)
      .filter((each, index, all) => all.findIndex((other) => sharesUsage(other, each)) === index);
    if (operations.length === 0) return PASS;
    this.#watch.beforeDecision(call, wanted);
    const charge = await call.engine.decide(operations, { mode: 'consume', onStoreError: call.defaults.onStoreError });
    return this.#conclude(call, operations, charge);
  }

  /** For a fault in the set-up that an adapter finds outside a request. */
  warn(warning: Warning): void {
    (engineIn(this.config.defaults) ?? memoryEngine()).events.warnOnce(warning);
  }

  #over(inherited: Defaults | undefined): Defaults {
    const own = this.config.defaults;
    if (!inherited || inherited === own) return own;
    let merged = this.#merged.get(inherited);
    if (!merged) {
      // A quota must count in one place, whichever routes' own middleware a request has passed.
      merged = { ...inherited, ...own, ownEngine: inherited.ownEngine ?? own.ownEngine };
      this.#merged.set(inherited, merged);
    }
    return merged;
  }

  /** A `rateLimit` that was given no limiter takes the one before it, with the options that go with its store. */
  #onLimiterOf(inherited: Defaults | undefined): Defaults {
    const own = this.config.defaults;
    if (own.engine || !inherited?.engine) return own;
    let borrowed = this.#borrowed.get(inherited);
    if (!borrowed) {
      const { engine, onStoreError, onUnavailable, waitUntil } = inherited;
      borrowed = { engine, onStoreError, onUnavailable, waitUntil, ...own };
      this.#borrowed.set(inherited, borrowed);
    }
    return borrowed;
  }

  #callOf(
    request: Request,
    rest: readonly unknown[],
    state: RequestState,
    gone: AbortSignal | undefined,
  ): Call<Request> {
    const defaults = this.#role === 'quota' ? this.#over(state.defaults) : this.#onLimiterOf(state.defaults);
    const engine = engineIn(defaults);
    if (!engine) {
      throw new TallygateError(
        'INVALID_OPTION',
        'quota has no limiter: give it one, or mount rateLimit({ limiter }) before it',
      );
    }
    return { request, rest, state, defaults, engine, gone, sharedKey: undefined };
  }

  #resolve(
    request: Request,
    rest: readonly unknown[],
    state: RequestState,
    gone: AbortSignal | undefined,
  ): Eventually<Verdict> {
    const call = this.#callOf(request, rest, state, gone);
    const resolved = mapAll(this.config.limitsOn(call.engine), (limit) => limit.resolve(call, this.#sharedKey));
    return isPending(resolved) ? resolved.then((each) => this.#prepare(call, each)) : this.#prepare(call, resolved);
  }

  #prepare(call: Call<Request>, resolved: (Operation | undefined)[]): Eventually<Verdict> {
    const stacked = call.state.checks.length > 0 && call.rest === NO_ARGUMENTS;
    const wanted = stacked
      ? resolved.map((each) => (each && this.#hasCharged(call, each) ? undefined : each))
      : resolved;
    const operations = (wanted.includes(undefined) ? wanted.filter(Boolean) : wanted) as Operation[];
    if (operations.length === 0) return PASS;
    this.#watch.beforeDecision(call, wanted);
    const { idempotencyKey, label } = this.config;
    if (!idempotencyKey && !label) return this.#decide(call, operations);
    return after(idempotencyKey?.(call.request, ...call.rest), (key) =>
      after(label?.(call.request, ...call.rest), (text) =>
        // An empty header is no key.
        this.#decide(call, operations, key === null || key === '' ? undefined : key, parseLabel(text)),
      ),
    );
  }

  /** A second pass is a new charge only if it has another payer, as after signing in, or another cost. */
  #hasCharged({ state, engine }: Call<Request>, operation: Operation): boolean {
    const same = (earlier: Operation): boolean => sharesUsage(earlier, operation) && earlier.cost === operation.cost;
    return state.checks.some(
      (check) =>
        check.config === this.config &&
        check.engine === engine &&
        check.charge.decision.allowed &&
        check.operations.some(same),
    );
  }

  #decide(call: Call<Request>, operations: Operation[], idempotencyKey?: unknown, label?: string): Eventually<Verdict> {
    let charge: Eventually<Charge>;
    try {
      charge = call.engine.decide(operations, {
        mode: this.config.holdMs < Infinity && operations.some(isReservable) ? 'reserve' : 'consume',
        idempotencyKey,
        label,
        onStoreError: call.defaults.onStoreError,
        freesSlots: true,
        wait: this.waits ? { maxWaitMs: this.config.maxWaitMs, signal: call.gone } : undefined,
      });
    } catch (error) {
      return mismatched(error, operations);
    }
    if (!isPending(charge)) return this.#conclude(call, operations, charge);
    return charge.then(
      (made) => this.#conclude(call, operations, made),
      idempotencyKey === undefined && !call.gone
        ? undefined
        : (error) => (call.gone?.aborted ? { ...PASS, problem: HUNG_UP } : mismatched(error, operations)),
    );
  }

  #conclude(call: Call<Request>, operations: Operation[], charge: Charge): Verdict {
    const { config } = this;
    const { decision } = charge;
    const { state, defaults, engine } = call;
    const formats = defaults.headers ?? DEFAULT_HEADERS;
    const follows = decision.allowed && !decision.replayed && config.followsUp;
    const followUp = follows ? new FollowUp(charge, call, config) : undefined;
    const advertised = formats.length > 0;
    const check: Check = { config, engine, operations, charge, advertised, headers: PASS.headers, followUp };
    state.checks.push(check);
    check.headers = headersOf(formats, state.checks, decision);
    this.#watch.afterDecision(check);
    const problem = problemFor(charge, config.passReplays);
    const onRefused = decision.allowed
      ? undefined
      : problem?.status === 429
        ? defaults.onRefused
        : defaults.onUnavailable;
    return { decision, headers: check.headers, problem, onRefused, followUp };
  }
}

function mismatched(error: unknown, operations: readonly Operation[]): Verdict {
  if (!(error instanceof TallygateError) || error.code !== 'IDEMPOTENCY_MISMATCH') throw error;
  return operations.every(({ policy }) => policy.shadow) ? PASS : { ...PASS, problem: MISMATCHED };
}
