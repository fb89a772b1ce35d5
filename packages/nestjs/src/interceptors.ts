/** Where limits run for a call that the guards let through: after them all, so that the user is signed in. */
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import type { Guard } from '@tallygate/http';
import type { Observable } from 'rxjs';
import { chargeRequest, countRequest, moduleApplies, quotaApplies } from './charge.js';
import { isResolver, runResolver } from './graphql.js';
import { type AppLimit, isEventStream, type NestLimit, type Placement } from './metadata.js';

type Handled = Observable<unknown> | Promise<Observable<unknown>>;

function run({ guard, beforeGuards }: NestLimit, context: ExecutionContext, next: CallHandler): Handled {
  // These were charged with the guards.
  if (beforeGuards || isEventStream(context.getHandler())) return next.handle();
  if (isResolver(context)) return runResolver(guard, context, next);
  return chargeRequest(guard, context).then(() => next.handle());
}

export function appInterceptor(limit: AppLimit): NestInterceptor {
  return { intercept: (context, next) => (moduleApplies(limit, context) ? run(limit, context, next) : next.handle()) };
}

export function quotaInterceptor(quota: Placement): NestInterceptor {
  return { intercept: (context, next) => (quotaApplies(quota, context) ? run(quota, context, next) : next.handle()) };
}

/** Nest runs no interceptor for an unknown path, so the handler that it is about to mount for those is wrapped. */
export function limitUnknownPaths(guard: Guard<object>, server: AbstractHttpAdapter): void {
  const mount = server.setNotFoundHandler.bind(server);
  server.setNotFoundHandler = (notFound: (...args: unknown[]) => unknown, prefix?: string): unknown =>
    mount(async (request: object, response: object, next: unknown) => {
      guard.supply(request);
      await countRequest(guard, request, response);
      return notFound(request, response, next);
    }, prefix);
}
