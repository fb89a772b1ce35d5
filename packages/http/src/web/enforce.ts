/** Carries a verdict out for a handler that returns a web `Response`. */
import type { Warning } from '@tallygate/core';
import type { FollowUp } from '../follow-up.js';
import { followResponse, SWITCHING_PROTOCOLS } from '../node/ending.js';
import { PROBLEM_TYPE, type Problem } from '../problems.js';
import { type RequestState, stateOf } from '../request-state.js';
import { statusOfThrown } from '../thrown.js';
import { followBody } from './ending.js';
import { type Host, socketOf, watchUpgrades } from './host.js';

const UNSEEN_SOCKET: Warning = {
  code: 'NOT_ENFORCED',
  message:
    'a slot or hold on a WebSocket route ends with the handshake, since this runtime does not show when the socket closes: upgrade it through Hono, or call limiter.reserve when it opens, and settle when it closes',
};

/** A handler that upgrades a connection may return nothing, or a response that only its runtime can make. */
function isOrdinary(response: unknown): response is Response {
  return ((response as Response | undefined)?.status ?? 0) >= 200 && 'headers' in (response as object);
}

/** The response to a refusal. `custom` is what `onRefused` returned, in which a status of 200 means that it chose none. */
export function refusalResponse(problem: Problem, custom: unknown): Response {
  const { status } = problem;
  if (!isOrdinary(custom))
    return new Response(JSON.stringify(problem), { status, headers: { 'Content-Type': PROBLEM_TYPE } });
  return custom.status === 200 ? new Response(custom.body, { status, headers: custom.headers }) : custom;
}

/** Which headers were added to a response, and for whom. One with no body may be a constant that every request gets. */
const stamps: WeakMap<Response, { readonly state: RequestState; readonly names: string[] }> = new WeakMap();

function stamp(response: Response, state: RequestState): Response {
  const names = stamps.get(response)?.names ?? [];
  for (const [name, value] of new Map(state.checks.flatMap(({ headers }) => headers))) {
    if (value === undefined || response.headers.has(name)) continue;
    response.headers.set(name, value);
    names.push(name);
  }
  if (names.length > 0) stamps.set(response, { state, names });
  return response;
}

/** Adds the headers of every verdict on `request`, but for those that the response has already. */
export function withHeaders<Result>(request: object, response: Result): Result | Response {
  if (!isOrdinary(response)) return response;
  const state = stateOf(request);
  const earlier = stamps.get(response);
  try {
    if (!earlier || earlier.state === state) return stamp(response, state);
  } catch {
    // The headers of a redirect or of a response from `fetch` cannot be changed, and nothing else tells that.
  }
  const copy = new Response(response.body, response);
  for (const name of earlier?.names ?? []) copy.headers.delete(name);
  return stamp(copy, state);
}

function followSocket(followUp: FollowUp, closed: Promise<unknown> | undefined): void {
  const finish = (): void => followUp.finish(SWITCHING_PROTOCOLS);
  if (followUp.holds && closed) {
    followUp.startRenewing();
    void closed.then(finish);
    return;
  }
  if (followUp.holds) followUp.events.warnOnce(UNSEEN_SOCKET);
  finish();
}

/** Runs the handler, and follows its response to the end. `gone` aborts when the client leaves. */
export async function followHandler<Result>(
  followUp: FollowUp,
  request: Request,
  host: Host,
  gone: AbortSignal,
  handler: () => Result | PromiseLike<Result>,
): Promise<Result | Response> {
  const abandon = (): void => followUp.abandon();
  if (gone.aborted) abandon();
  else gone.addEventListener('abort', abandon, { once: true });
  // Some runtimes close the request when they upgrade it.
  const { method } = request;
  const asksUpgrade = request.headers.get('Upgrade')?.toLowerCase() === 'websocket';
  if (asksUpgrade) watchUpgrades(host);
  let response: Result;
  try {
    response = await handler();
  } catch (error) {
    followUp.finish(statusOfThrown(error));
    throw error;
  }
  const socket = asksUpgrade && socketOf(request, response as Response | undefined, host);
  if (socket) {
    // Deno aborts the signal of a request that it upgrades, though the client is still there.
    gone.removeEventListener('abort', abandon);
    followSocket(followUp, socket.closed);
  } else if (!isOrdinary(response)) followUp.finish(500);
  // The handler writes Node's response itself, and says so with @hono/node-server's RESPONSE_ALREADY_SENT.
  else if (host.outgoing && response.headers.has('x-hono-already-sent')) followResponse(host.outgoing, followUp);
  // The body of an answer to HEAD is dropped unread.
  else if (method === 'HEAD') followUp.finish(response.status);
  else return followBody(response, followUp, gone);
  return response;
}
