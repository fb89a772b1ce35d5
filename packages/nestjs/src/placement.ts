/** Finds, when the app starts, each `@Quota` that Nest would never run. */
import { Catch, type ExceptionFilter, Inject, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { invalid, quote, TallygateError } from '@tallygate/core';
import {
  type AppLimit,
  type Class,
  classesWithQuotas,
  instancesOf,
  metadataOf,
  type NestLimit,
  PLACEMENTS,
  type Placement,
  placementsOf,
  QUOTAS,
  skips,
} from './metadata.js';

/** The token of the module's options. It is registered, so the ESM and CommonJS copies agree on it. */
export const OPTIONS: unique symbol = Symbol.for('tallygate.nest-options');

const has =
  (keys: string[]) =>
  (method: unknown): boolean =>
    keys.some((key) => metadataOf(key, method) !== undefined);

// These are the keys that Nest's own decorators set. Its GraphQL package is optional, so they are not imported.
const isRoute = has(['path', 'microservices:pattern']);
const isFieldResolver = has(['graphql:resolve_property', 'graphql:resolve_reference']);
const isRootResolver = has(['graphql:resolver_type']);
const isResolver = (method: unknown): boolean => isRootResolver(method) || isFieldResolver(method);

function methodsOf(prototype: object | null): unknown[] {
  if (!prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([name]) => name !== 'constructor');
  return [...own.map(([, { value }]) => value), ...methodsOf(Object.getPrototypeOf(prototype))];
}

function schemasOf(container: ModulesContainer): { fieldResolverEnhancers?: string[] }[] {
  return instancesOf(container, 'GqlModuleOptions') as object[];
}

/** Only an interceptor sees a resolver's call end. */
function checkResolverLimit({ guard, beforeGuards }: NestLimit): void {
  if (!beforeGuards || !guard.config.followsUp) return;
  throw new TallygateError(
    'INVALID_OPTION',
    'on GraphQL, beforeGuards cannot go with hold or refundIf: give those to a second limit, without beforeGuards',
  );
}

/** Why a quota on a controller or a resolver would not run, and the fix. */
function faultOf(
  container: ModulesContainer,
  { prototype }: Class,
  { method, target, beforeGuards }: Placement,
): string | undefined {
  const handlers = method === undefined ? methodsOf(prototype).filter((each) => !skips(each)) : [prototype[method]];
  if (method !== undefined) {
    // A subclass that overrides a method declares it anew.
    if (handlers[0] !== Reflect.get(target, method)) return undefined;
    if (placementsOf(QUOTAS, handlers[0]).length === 0)
      return 'never runs, since a decorator above it replaces the method: put @Quota above that one';
    if (!isRoute(handlers[0]) && !isResolver(handlers[0]))
      return 'never runs, since the method is no route or resolver: move it to one, or call limiter.consume';
  }
  const enhancer = beforeGuards ? 'guards' : 'interceptors';
  const schemas = schemasOf(container);
  if (!handlers.some(isFieldResolver) || schemas.some((each) => each.fieldResolverEnhancers?.includes(enhancer)))
    return undefined;
  const exemption = method === undefined ? ', or mark them with @SkipRateLimit()' : '';
  return `does not run for field resolvers: give GraphQLModule fieldResolverEnhancers: ['${enhancer}']${exemption}`;
}

/** `module` is the limit of `TallygateModule`, in an app that imports it. */
export function checkPlacements(container: ModulesContainer, module: AppLimit | undefined): void {
  if (module && module.graphql !== false && schemasOf(container).length > 0) checkResolverLimit(module);
  const controllers = classesWithQuotas(container, 'controllers');
  for (const type of new Set([...controllers, ...classesWithQuotas(container, 'providers')])) {
    const resolves = methodsOf(type.prototype).some(isResolver);
    const advice = 'would never run: move it to a controller or a resolver, or call limiter.consume';
    if (!resolves && !controllers.includes(type)) throw invalid('@Quota on the provider', type.name, advice);
    for (const quota of placementsOf(PLACEMENTS, type)) {
      const where = `@Quota on ${quote(quota.method === undefined ? type.name : `${type.name}.${String(quota.method)}`)}`;
      const { guard } = module ?? quota;
      const fault = faultOf(container, type, quota);
      if (fault && quota.method !== undefined) throw new TallygateError('INVALID_OPTION', `${where} ${fault}`);
      // That of a class still runs for its other resolvers.
      if (fault) guard.warn({ code: 'NOT_ENFORCED', message: `${where} ${fault}` });
      if (!resolves) continue;
      checkResolverLimit(quota);
      const { onRefused, onUnavailable } = quota.guard.config.defaults;
      if (!onRefused && !onUnavailable) continue;
      const message = `${where} has ${onRefused ? 'onRefused' : 'onUnavailable'}, but a resolver has no response of its own: catch the refusal in an exception filter`;
      guard.warn({ code: 'IGNORED_OPTION', message });
    }
  }
}

/**
 * Checks an app that does not import the module. Nest makes an instance of each class that a decorator names, and as a
 * filter for an error that is never thrown, this one costs a request nothing.
 */
export class PlacementCheck implements ExceptionFilter, OnModuleInit {
  readonly #container: ModulesContainer;

  constructor(container: ModulesContainer) {
    this.#container = container;
  }

  onModuleInit(): void {
    if (instancesOf(this.#container, OPTIONS).length === 0) checkPlacements(this.#container, undefined);
  }

  catch(error: unknown): never {
    throw error;
  }
}
Inject(ModulesContainer)(PlacementCheck, undefined, 0);
Catch(class NeverThrown {})(PlacementCheck);
