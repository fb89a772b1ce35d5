/** One request may call a resolver many times, so each call is charged, refused and followed to its end by itself. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';
import { type CallHandler, type ExecutionContext, HttpException, HttpStatus } from '@nestjs/common';
import { TallygateError } from '@tallygate/core';
import {
  closeSignal,
  type FollowUp,
  type Guard,
  type Problem,
  type RequestState,
  stateOf,
  statusOfThrown,
  type Verdict,
} from '@tallygate/http';
import { type Observable, tap } from 'rxjs';
import { adapter } from './adapter.js';

/** A GraphQL server copies `extensions` into the error that the client gets. */
class ResolverRefusal extends HttpException {
  readonly extensions: object;

  constructor(problem: Problem, retryAfterMs: number | null) {
    super({ ...problem }, problem.status);
    this.message = problem.title;
    this.extensions = { code: HttpStatus[problem.status], ...problem, retryAfterMs };
  }
}

/** What the resolver that is running has reserved. Its siblings share its request, so that cannot tell them apart. */
export const resolverFollowUps: AsyncLocalStorage<readonly FollowUp[]> = new AsyncLocalStorage();

export function isResolver(context: ExecutionContext): boolean {
  return context.getType<string>() === 'graphql';
}

/** The last argument of a resolver, which is new for each call. */
export function infoOf(context: ExecutionContext): { path?: { prev?: unknown } } {
  return context.getArgs().at(-1);
}

function requestOf(context: ExecutionContext): object {
  const { req } = Object(context.getArgs().at(-2));
  if (typeof req === 'object' && req) return req;
  throw new TallygateError('INVALID_OPTION', 'the GraphQL context has no request: have context return it as req');
}

/** A subscription over a WebSocket has no such request, and so no address. */
export function cameByHttp(context: ExecutionContext): boolean {
  return Object(context.getArgs().at(-2)).req?.socket !== undefined;
}

const hangUps: WeakMap<Socket, AbortSignal> = new WeakMap();

/** A resolver is given no response to watch, so it watches the connection, which its siblings share. */
function hangUpSignal({ socket }: { socket?: Socket }): AbortSignal | undefined {
  if (socket && !hangUps.has(socket)) {
    const signal = closeSignal(socket);
    setMaxListeners(0, signal);
    hangUps.set(socket, signal);
  }
  return socket && hangUps.get(socket);
}

function stateOfCall(request: object, context: ExecutionContext): RequestState {
  const state = stateOf(infoOf(context));
  state.defaults ??= stateOf(request).defaults;
  return state;
}

function admit(request: object, { decision, problem, followUp }: Verdict): FollowUp | undefined {
  if (decision) adapter.expose(request, decision);
  if (problem) throw new ResolverRefusal(problem, decision?.retryAfterMs ?? null);
  return followUp;
}

/** Charges one call of a resolver, and throws if it is refused. */
export async function chargeResolver(guard: Guard<object>, context: ExecutionContext): Promise<FollowUp | undefined> {
  const request = requestOf(context);
  const gone = guard.waits ? hangUpSignal(request) : undefined;
  return admit(request, await guard.check(request, [], stateOfCall(request, context), gone));
}

/** Counts a call that a guard turned away with `status`, and throws if it is refused. */
export async function countResolver(guard: Guard<object>, context: ExecutionContext, status: number): Promise<void> {
  const request = requestOf(context);
  admit(request, await guard.checkTurnedAway(request, stateOfCall(request, context)))?.finish(status);
}

/** A resolver has no status, so it is given 200, or that of what it throws. */
export async function runResolver(
  guard: Guard<object>,
  context: ExecutionContext,
  next: CallHandler,
): Promise<Observable<unknown>> {
  const followUp = await chargeResolver(guard, context);
  if (!followUp) return next.handle();
  // A resolver that never returns must not be renewed for ever.
  const gone = hangUpSignal(requestOf(context));
  const abandon = (): void => followUp.abandon();
  if (gone?.aborted) abandon();
  gone?.addEventListener('abort', abandon);
  const finalize = (): void => {
    gone?.removeEventListener('abort', abandon);
    followUp.finish(200);
  };
  const error = (thrown: unknown): void => followUp.finish(statusOfThrown(thrown));
  const reserving = [...(resolverFollowUps.getStore() ?? []), followUp];
  const handled = followUp.reserved.length > 0 ? resolverFollowUps.run(reserving, () => next.handle()) : next.handle();
  return handled.pipe(tap({ error, finalize }));
}
