import { Cache } from '../base/cache.js';
import { invalid, show } from '../base/errors.js';
import { after, type Eventually } from '../base/eventually.js';
import { parseLabel } from '../definitions/books.js';
import type { Limit } from '../definitions/limit.js';
import { parseLimit } from '../definitions/parse-limit.js';
import { isPlanLimit, planSamples, resolvePlans } from '../definitions/plans.js';
import { checkFields, flag } from '../input/values.js';
import type { Decision } from '../jobs/decision.js';
import { checkLimitCount, type Operation, parseCost } from '../jobs/operation.js';
import { parseOverride, parseTarget, scopesToClear, toOverride } from '../overrides/override.js';
import { parseWait, unlessIdle, type WaitOptions } from '../waiting/wait.js';
import { adjust, reset, unblock } from './adjustments.js';
import { COUNTER_LIMIT_FIELDS, counterOperation, createCounter, definitionOf } from './counter.js';
import type { ChargeOptions, CounterLimit } from './counter-types.js';
import { creditsOf } from './credits.js';
import { CONSUME, decisionOf, ENGINE, type Engine } from './engine.js';
import { journal, usage } from './history.js';
import type { KeyedLimit, Limiter, Limits } from './limiter-types.js';
import { pause } from './pause.js';
import type { Request } from './plan.js';
import { runnerOn } from './run.js';
import { amend, cancel, settle } from './settlement.js';

const DECISION_FIELDS: ReadonlySet<string> = new Set(['idempotencyKey', 'label', 'maxWait', 'signal', 'priority']);
const RUN_FIELDS: ReadonlySet<string> = new Set<keyof WaitOptions>(['maxWait', 'signal', 'priority']);
const RESERVE: Request = { mode: 'reserve' };
const PEEK: Request = { mode: 'peek' };

function hasPlans(limits: Limits): boolean {
  if (!Array.isArray(limits)) return isPlanLimit(limits);
  checkLimitCount(limits);
  return limits.some(isPlanLimit);
}

/** Packs outlive plans, so a key may have them while its own plan spends none. */
function withPacks(limit: KeyedLimit): KeyedLimit {
  const hasPacks = isPlanLimit(limit) && planSamples(limit).some(({ credits }) => flag('credits', credits ?? false));
  return hasPacks ? { ...limit, credits: true } : limit;
}

export function engineOf(limiter: unknown): Engine {
  const engine = (limiter as { [ENGINE]?: Engine } | undefined)?.[ENGINE];
  if (engine) return engine;
  throw invalid('limiter', limiter, 'is not valid: give what createLimiter() returned');
}

/** The public face of an engine. */
export function limiterOn(engine: Engine): Limiter {
  const { stores, events } = engine;
  const run = runnerOn(engine);
  const counterNames = new Cache<true>(1000);

  function parse(limit: Limit | CounterLimit, forJobs?: boolean): Operation {
    if (typeof limit !== 'object' || limit === null || !('counter' in limit)) return parseLimit(limit, forJobs);
    checkFields('a counter in a decision', limit, COUNTER_LIMIT_FIELDS);
    return counterOperation(
      definitionOf(limit.counter, engine),
      limit.key,
      limit.cost === undefined ? 1 : parseCost(limit.cost),
    );
  }

  function parseAll(limits: Limits, forJobs?: boolean): Operation[] {
    if (!Array.isArray(limits)) return [parse(limits as Limit, forJobs)];
    // A spread, since `map` skips holes and `Array.from` takes longer than the parsing.
    return [...limits].map((limit) => parse(limit, forJobs));
  }

  /** Gives `next` the operations, at once unless an account has to be waited for. */
  function withOperations<Result>(
    limits: Limits,
    next: (operations: Operation[]) => Eventually<Result>,
    forJobs?: boolean,
  ): Eventually<Result> {
    if (!hasPlans(limits)) return next(parseAll(limits, forJobs));
    return after(resolvePlans([limits].flat()), (plain) => next(parseAll(plain, forJobs)));
  }

  function withOne<Result>(
    limit: KeyedLimit | CounterLimit,
    next: (operation: Operation) => Eventually<Result>,
  ): Eventually<Result> {
    return after(resolvePlans([limit]), ([plain]) => next(parse(plain as Limit)));
  }

  // Not `async`, which would add two turns of the microtask queue to every decision.
  function decide<Result extends Decision>(
    limits: Limits,
    request: Request,
    more?: ChargeOptions & WaitOptions,
  ): Promise<Result> {
    try {
      if (more !== undefined) checkFields(request.mode, more, DECISION_FIELDS);
      const asked = more
        ? {
            ...request,
            idempotencyKey: more.idempotencyKey,
            label: parseLabel(more.label),
            wait: unlessIdle(parseWait(more, 0)),
          }
        : request;
      const decision = hasPlans(limits)
        ? withOperations(limits, (operations) => engine.decideAs(operations, asked, decisionOf))
        : asked === CONSUME && !Array.isArray(limits)
          ? engine.consume(parse(limits as Limit))
          : engine.decideAs(parseAll(limits), asked, decisionOf);
      return Promise.resolve(decision) as Promise<Result>;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  function tracked<Result>(work: Promise<Result>): Promise<Result> {
    stores.track(work);
    return work;
  }

  const limiter: Limiter = {
    consume: (limits, more) => decide(limits as Limits, CONSUME, more),
    peek: (limits) => decide(limits as Limits, PEEK),
    reserve: (limits, more) => decide(limits as Limits, RESERVE, more),

    run(limits, work, options = {}) {
      try {
        checkFields('run', options, RUN_FIELDS);
        const wait = parseWait(options, Infinity);
        return Promise.resolve(withOperations(limits as Limits, (operations) => run(operations, work, wait), true));
      } catch (error) {
        return Promise.reject(error);
      }
    },

    backlog: () => engine.backlog.list(),

    settle: (id, costs) => settle(stores, id, costs),
    cancel: (id) => cancel(stores, id),
    amend: (id, amendment) => amend(stores, id, amendment),
    grant: async (limit, amount, options) => withOne(limit, (it) => adjust(engine, 'grant', it, amount, options)),
    release: async (limit, amount, options) => withOne(limit, (it) => adjust(engine, 'release', it, amount, options)),
    usage: async (limit, range) => withOne(limit, (it) => usage(stores, it, range)),
    journal: (limit, range) => journal(stores, () => withOne(limit, (it) => it), range),
    credits: (limit) => creditsOf(stores, () => withOne(withPacks(limit), (it) => it)),
    reset: async (limit) => withOne(limit, (it) => reset(engine, it)),
    pause: async (limits, length) => withOperations(limits, (all) => tracked(pause(stores, all, length))),
    async unblock(limits) {
      await withOperations(limits, (all) => tracked(Promise.all(all.map((it) => unblock(engine, it)))));
    },
    async override(target, options) {
      const change = { ...parseTarget(target), to: parseOverride(options) };
      if (change.name !== undefined && counterNames.has(change.name)) {
        const message = `${show(change.name)} is a counter, which no override covers: use its set or add`;
        events.warnOnce({ code: 'IGNORED_OPTION', message });
      }
      await tracked(stores.overrides.change(change));
    },
    async clearOverride(target) {
      await tracked(Promise.all(scopesToClear(target).map((scope) => stores.overrides.change(scope))));
    },
    overrides: async () => (await tracked(stores.overrides.list())).map(toOverride),

    counter(definition) {
      const counter = createCounter(engine, definition);
      counterNames.keep(counter.name, true);
      return counter;
    },

    async ready() {
      await Promise.all([stores.run({ verb: 'peek', operations: [] }), stores.withOverrides([], () => undefined)]);
    },

    flush: () => stores.flush(),
    close: () => engine.close(),

    on(event, listener) {
      events.on(event, listener);
      return limiter;
    },

    off(event, listener) {
      events.off(event, listener);
      return limiter;
    },
  };
  return Object.defineProperty(limiter, ENGINE, { value: engine });
}
