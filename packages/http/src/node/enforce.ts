/** Carries a verdict out on Node's response. */
import { after, type Eventually, isPending } from '@tallygate/core';
import type { Guard } from '../guard.js';
import { asError } from '../thrown.js';
import type { Verdict } from '../verdict.js';
import { type NodeAdapter, sendProblem } from './adapter.js';
import { closeSignal, followResponse, whenClosed } from './ending.js';

/** Whether the request may go on. If not, it has been answered. */
export function carryOut<Request, Response>(
  adapter: NodeAdapter<Request, Response>,
  { decision, headers, problem, onRefused, followUp }: Verdict,
  request: Request,
  response: Response,
): Eventually<boolean> {
  if (!decision && !problem) return true;
  if (decision) adapter.expose(request, decision);
  const raw = adapter.raw(response);
  // Other middleware, such as a timeout, may have answered while the store was asked.
  const answered = raw.headersSent;
  if (!answered) {
    for (const field of headers) {
      if (field[1] === undefined) adapter.removeHeader(response, field[0]);
      else adapter.setHeader(response, field[0], field[1]);
    }
  }

  if (followUp) {
    // Its slot is then free and its charge may go back, so the work must not start.
    if (raw.writableEnded) {
      followUp.finish(raw.statusCode);
      return false;
    }
    followResponse(raw, followUp);
    adapter.onStream?.(response, (status) => whenClosed(raw, () => followUp.finish(status)));
  }
  if (!problem) return true;
  if (answered && decision?.allowed === false) return false;
  if (onRefused && decision) {
    adapter.setStatus(response, problem.status);
    return after(adapter.refuse(onRefused as never, request, response, decision), () => false);
  }
  adapter.raise?.(problem);
  sendProblem(adapter, response, problem);
  return false;
}

/** Checks a request, and carries the verdict out. */
export function enforce<Request extends object, Response>(
  adapter: NodeAdapter<Request, Response>,
  guard: Guard<Request>,
  request: Request,
  response: Response,
): Eventually<boolean> {
  const gone = guard.waits ? closeSignal(adapter.raw(response)) : undefined;
  return after(guard.check(request, undefined, undefined, gone), (verdict) =>
    carryOut(adapter, verdict, request, response),
  );
}

/** `enforce`, for a framework that goes on by a callback. */
export function enforceThen<Request extends object, Response>(
  adapter: NodeAdapter<Request, Response>,
  guard: Guard<Request>,
  request: Request,
  response: Response,
  next: (error?: Error) => void,
): void {
  const fail = (error: unknown): void => next(asError(error));
  let allowed: Eventually<boolean>;
  try {
    allowed = enforce(adapter, guard, request, response);
  } catch (error) {
    fail(error);
    return;
  }
  if (isPending(allowed)) allowed.then((passed) => passed && next(), fail);
  else if (allowed) next();
}
