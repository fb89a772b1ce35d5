/** The limits and counters that the app has declared. */
import {
  type Counter,
  counterOperation,
  definitionOf,
  type Engine,
  invalid,
  isPlanLimit,
  type Limit,
  type Operation,
  type PlanLimit,
  parseLimit,
  planSamples,
  show,
  TallygateError,
} from '@tallygate/core';
import type { Declaration } from './views.js';
import { ruleOf } from './wording.js';

/** A limit from `definePlans`, or a plain one with no key. */
export type DeclaredLimit = PlanLimit | Omit<Limit, 'key'>;

interface Known {
  readonly view: Declaration;
  readonly name: string;
  /** How it applies to any key: one for each plan. */
  readonly samples: readonly Operation[];
}

export interface KnownLimit extends Known {
  readonly limit: DeclaredLimit;
}

export interface KnownCounter extends Known {
  readonly counter: Counter;
}

export type Declared = KnownLimit | KnownCounter;

const MAX_DECLARED: number = 100;
const ANY_KEY: string = 'any';

function listOf<Item>(field: string, list: readonly Item[] = []): readonly Item[] {
  if (Array.isArray(list) && list.length <= MAX_DECLARED) return list;
  throw invalid(field, list, `is not valid: give a list of up to ${MAX_DECLARED}`);
}

/** Middleware takes these as functions of a request, and here there is none. */
const WITHOUT_REQUEST: Readonly<Record<string, string>> = {
  limit: 'give each plan its limit with definePlans, and use that limit here and in the middleware',
  burst: 'give each plan its burst with definePlans, and use that limit here and in the middleware',
  anchor: 'return it from the account of definePlans, and use that limit here and in the middleware',
  timeZone: 'return it from the account of definePlans, and use that limit here and in the middleware',
  partition: 'leave this limit out of limits, and use the tallygate command without a config for it',
};

function parseDeclared(limit: DeclaredLimit): DeclaredLimit {
  if (typeof limit !== 'object' || limit === null || 'transfer' in limit) {
    throw invalid(
      'a limit',
      limit,
      'is not valid: give one from definePlans or one with no key, and a counter in counters',
    );
  }
  for (const [field, advice] of Object.entries(WITHOUT_REQUEST)) {
    if (typeof Reflect.get(limit, field) !== 'function') continue;
    const cause = `the ${field} of ${show(limit.name)} is a function of a request, and support has only a key`;
    throw new TallygateError('INVALID_OPTION', `${cause}: ${advice}`);
  }
  // No figure depends on what a request costs.
  return typeof Reflect.get(limit, 'cost') === 'function' ? { ...limit, cost: undefined } : limit;
}

function samplesOf(limit: DeclaredLimit): Operation[] {
  return (isPlanLimit(limit) ? planSamples(limit) : [limit]).map((each) => parseLimit({ ...each, key: ANY_KEY }));
}

export class Catalog {
  readonly limits: readonly KnownLimit[];
  readonly counters: readonly KnownCounter[];
  readonly all: readonly Declared[];

  constructor(engine: Engine, limits?: readonly DeclaredLimit[], counters?: readonly Counter[]) {
    const given = [
      ...listOf('limits', limits)
        .map(parseDeclared)
        .map((limit) => ({ limit, samples: samplesOf(limit) })),
      ...listOf('counters', counters).map((counter) => ({
        counter,
        samples: [counterOperation(definitionOf(counter, engine), ANY_KEY, 0)],
      })),
    ];
    const policies = given.map(({ samples }) => (samples[0] as Operation).policy);
    const ids = policies.map(({ name, window, algorithm }) =>
      policies.filter((other) => other.name === name).length > 1 ? `${name}:${window?.name ?? algorithm.name}` : name,
    );
    const repeated = ids.findIndex((id, index) => ids.indexOf(id) !== index);
    if (repeated >= 0) throw invalid('name', policies[repeated]?.name, 'is declared twice with one window: keep one');
    this.all = given.map((each, index) => {
      const { name, shadow, algorithm } = (each.samples[0] as Operation).policy;
      const view = { id: ids[index] as string, name, isCounter: algorithm.isStock, rule: ruleOf(each.samples), shadow };
      return { ...each, name, view };
    });
    this.limits = this.all.filter((each) => 'limit' in each);
    this.counters = this.all.filter((each) => 'counter' in each);
  }

  /** Takes a name or an id, and gives one at least. */
  named(name: unknown): Declared[] {
    const found = this.all.filter((each) => each.view.id === name || each.name === name);
    if (found.length > 0) return found;
    const names = this.all.map(({ view }) => show(view.id)).join(', ');
    throw invalid('name', name, `is not declared: ${names ? `use one of ${names}` : 'add it to limits or counters'}`);
  }

  one(name: unknown): Declared {
    const found = this.named(name);
    if (found.length === 1) return found[0] as Declared;
    throw invalid('name', name, `has several windows: use ${found.map(({ view }) => show(view.id)).join(' or ')}`);
  }

  limit(name: unknown): KnownLimit {
    const found = this.one(name);
    if ('limit' in found) return found;
    throw invalid('name', name, 'is a counter: name a limit');
  }

  counter(name: unknown): KnownCounter {
    const found = this.one(name);
    if ('counter' in found) return found;
    throw invalid('name', name, 'is a limit: name a counter');
  }
}
