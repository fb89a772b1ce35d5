import { serialise } from '../definitions/serialised.js';
import type { Operation } from '../jobs/operation.js';
import type { Definition } from '../jobs/shared-stores.js';

const finite = (number: number): number | undefined => (Number.isFinite(number) ? number : undefined);

export function definitionFor({ policy, limit, lower, member }: Operation): Definition {
  // In the order that they are stored in, so that every release writes the same text.
  const { name, algorithm, window, timeZone, anchor, shadow, ...rest } = serialise(policy, 'definition');
  const bounds = { limit: finite(limit), lower: policy.algorithm.isStock ? finite(lower) : undefined };
  return {
    name,
    algorithm,
    window,
    timeZone,
    anchor,
    ...bounds,
    ...rest,
    shadow,
    partitioned: member !== '' || undefined,
  };
}

/** Definitions with the same are of one limit or counter, and can be merged. */
export function identityOfDefinition({ name, window, algorithm }: Definition): string {
  return JSON.stringify([name, window, algorithm]);
}

/** What two sightings of one limit agree on. The rest is named in `varies`. */
export function mergeDefinitions(a: Definition, b: Definition): Definition {
  const text = (definition: Definition, field: string): string => JSON.stringify(Reflect.get(definition, field));
  const differing = Object.keys({ ...a, ...b }).filter(
    (field) => field !== 'varies' && text(a, field) !== text(b, field),
  );
  const varies = [...new Set([...(a.varies ?? []), ...(b.varies ?? []), ...differing])].sort();
  if (varies.length === 0) return a;
  return { ...a, ...Object.fromEntries(varies.map((field) => [field, undefined])), varies };
}
