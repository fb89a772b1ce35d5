/** Which limits a call of a handler meets, and how an HTTP request is charged to one. */
import { finished } from 'node:stream/promises';
import { type ExecutionContext, HttpException } from '@nestjs/common';
import { invalid } from '@tallygate/core';
import { carryOut, enforce, type Guard } from '@tallygate/http';
import { adapter } from './adapter.js';
import { cameByHttp, infoOf, isResolver } from './graphql.js';
import { type AppLimit, type Placement, skips } from './metadata.js';

/** `onRefused` has the response. Outer interceptors must still come to an end, but not before Nest can see that. */
async function endRefused(response: object): Promise<never> {
  const raw = adapter.raw(response);
  if (!raw.headersSent) await finished(raw).catch(() => undefined);
  throw new HttpException('Too Many Requests', 429);
}

/** Charges an HTTP request, and throws if it is refused. */
export async function chargeRequest(guard: Guard<object>, context: ExecutionContext): Promise<void> {
  const [request, response] = context.getArgs();
  if (!(await enforce(adapter, guard, request, response))) await endRefused(response);
}

/** Counts an HTTP request that will reach no handler, and throws if it is refused. */
export async function countRequest(guard: Guard<object>, request: object, response: object): Promise<void> {
  if (!(await carryOut(adapter, await guard.checkTurnedAway(request), request, response))) await endRefused(response);
}

/** Supplies the module's defaults, and says whether its limit applies. */
export function moduleApplies({ guard, graphql }: AppLimit, context: ExecutionContext): boolean {
  const type: string = context.getType();
  if (type === 'http') guard.supply(context.switchToHttp().getRequest());
  if (isResolver(context)) guard.supply(infoOf(context));
  if (guard.config.limits.length === 0 || skips(context.getHandler()) || skips(context.getClass())) return false;
  if (type === 'http') return true;
  if (isResolver(context) && (graphql !== undefined || cameByHttp(context))) {
    return graphql !== false && !infoOf(context).path?.prev;
  }
  const [what, fix] = isResolver(context)
    ? ['resolvers that have no HTTP request', 'give it graphql: true and a key to limit them, or mark them']
    : [`${type} handlers`, 'call limiter.consume in them, and mark them'];
  const message = `the limit of TallygateModule does not cover ${what}: ${fix} with @SkipRateLimit()`;
  guard.warn({ code: 'NOT_ENFORCED', message });
  return false;
}

export function quotaApplies({ method }: Placement, context: ExecutionContext): boolean {
  if (method === undefined && skips(context.getHandler())) return false;
  if (context.getType() === 'http' || isResolver(context)) return true;
  throw invalid('@Quota on a handler of type', context.getType(), 'is not supported: call limiter.consume in it');
}
