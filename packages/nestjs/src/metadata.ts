/** What the decorators leave on classes and methods, and how to find it again. */
import type { ModulesContainer } from '@nestjs/core';
import type { Guard } from '@tallygate/http';

/** The module's limit, or one `@Quota`. */
export interface NestLimit {
  readonly guard: Guard<object>;
  readonly beforeGuards: boolean;
}

export interface AppLimit extends NestLimit {
  /** Whether it covers resolvers. Undefined if the app did not say, for those that come by HTTP. */
  readonly graphql: boolean | undefined;
}

/** A `@Quota`, with the method that it was put on, if any. */
export interface Placement extends NestLimit {
  readonly target: object;
  readonly method: string | symbol | undefined;
}

export type Class = { name: string; prototype: Record<string | symbol, unknown> };

/** The metadata key of `@SkipRateLimit`. */
export const SKIP: string = 'tallygate:skip';
/** The quotas on a class or on a method, in the order in which they decide. */
export const QUOTAS: string = 'tallygate:quotas';
/** The quotas on a class and on all its methods. */
export const PLACEMENTS: string = 'tallygate:placements';

/** Nest loads reflect-metadata. */
const reflect = Reflect as unknown as {
  getMetadata(key: string, target: object): unknown;
  defineMetadata(key: string, value: unknown, target: object): void;
};

export function metadataOf(key: string, target: unknown): unknown {
  return typeof target === 'function' ? reflect.getMetadata(key, target) : undefined;
}

export function skips(target: unknown): boolean {
  return metadataOf(SKIP, target) === true;
}

/** The key is the one that `@Sse()` sets. */
export function isEventStream(handler: unknown): boolean {
  return metadataOf('__sse__', handler) === true;
}

export function placementsOf(key: string, target: unknown): readonly Placement[] {
  return (metadataOf(key, target) ?? []) as Placement[];
}

export function addPlacement(key: string, target: object, placement: Placement): void {
  reflect.defineMetadata(key, [...placementsOf(key, target), placement], target);
}

/** The app's controllers or providers that have a `@Quota` somewhere. */
export function classesWithQuotas(container: ModulesContainer, kind: 'controllers' | 'providers'): Class[] {
  const wrappers = [...container.values()].flatMap((module) => [...module[kind].values()]);
  return wrappers.flatMap(({ metatype }) =>
    metatype && placementsOf(PLACEMENTS, metatype).length > 0 ? [metatype] : [],
  );
}

/** What each module that has a provider of this token made of it. */
export function instancesOf(container: ModulesContainer, token: string | symbol): unknown[] {
  return [...container.values()].flatMap(({ providers }) => providers.get(token)?.instance ?? []);
}
