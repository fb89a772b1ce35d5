/**
 * Names the limits that were given no name. In a middleware's own memory any name will do. In a store that is shared, it
 * must be that of no other middleware, and the same in every process. All that processes have in common is the order in
 * which they make their middleware, so a limit is known by its terms and by its place among those with the same.
 */
import type { Engine, Operation } from '@tallygate/core';
import type { RouteEntry } from './options.js';
import { type MountedLimit, mountLimit } from './route-limit.js';

export const OWN_NAME: string = 'default';

interface Register {
  /** How many unnamed limits have been made, by their terms. */
  readonly made: Map<string, number>;
  /** `made`, as it was when a limiter was first mounted. Places count from there, so no earlier app shifts them. */
  readonly origins: WeakMap<Engine, ReadonlyMap<string, number>>;
}

/** A registered symbol, so the ESM and CommonJS copies keep one register. */
const REGISTER: unique symbol = Symbol.for('tallygate.unnamed-limits');

function register(): Register {
  const holder = globalThis as { [REGISTER]?: Register };
  holder[REGISTER] ??= { made: new Map(), origins: new WeakMap() };
  return holder[REGISTER];
}

export function noteLimiter(engine: Engine): void {
  const { made, origins } = register();
  if (!origins.has(engine)) origins.set(engine, new Map(made));
}

/** Takes the next place, and returns the limit's name on each limiter, such as `default.100.1`. */
function enrol({ policy, limit }: Operation): (engine: Engine) => string {
  const { made, origins } = register();
  const terms = `${limit}${policy.path}`;
  const place = (made.get(terms) ?? 0) + 1;
  made.set(terms, place);
  return (engine) => `${OWN_NAME}.${limit}.${place - (origins.get(engine)?.get(terms) ?? 0)}`;
}

/** Returns a middleware's limits for each limiter. `limits` are `entries`, as they are mounted on `ownEngine`. */
export function nameLimits<Request>(
  entries: readonly RouteEntry<Request>[],
  limits: readonly MountedLimit<Request>[],
  ownEngine: Engine | undefined,
): (engine: Engine) => readonly MountedLimit<Request>[] {
  const names = limits.map(({ hasName, sample }) => (hasName ? undefined : enrol(sample)));
  if (!ownEngine || !names.some(Boolean)) return () => limits;
  const byEngine = new WeakMap([[ownEngine, limits]]);
  return (engine) => {
    let named = byEngine.get(engine);
    if (!named) {
      named = entries.map((entry, index) => mountLimit(entry, names[index]?.(engine), undefined));
      byEngine.set(engine, named);
    }
    return named;
  };
}
