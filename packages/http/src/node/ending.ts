/** When Node's response has ended: on HTTP/1.1, on HTTP/2, and on a socket that was upgraded. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FollowUp } from '../follow-up.js';

export const SWITCHING_PROTOCOLS: number = 101;

/** A response or a connection. An HTTP/2 response has no `destroyed`, but its stream has. */
interface Closable {
  readonly destroyed: boolean;
  readonly stream?: { destroyed?: boolean };
  once(event: 'close', listener: () => void): unknown;
}

function isClosed(response: Closable): boolean {
  return response.destroyed || response.stream?.destroyed === true;
}

/** Calls `listener` once the response was sent or its client has left, at once if that is so already. */
export function whenClosed(response: Closable, listener: () => void): void {
  if (isClosed(response)) listener();
  else response.once('close', listener);
}

/** Aborts once the response was sent or its client has left. */
export function closeSignal(response: Closable): AbortSignal {
  const controller = new AbortController();
  whenClosed(response, () => controller.abort());
  return controller.signal;
}

/** Calls `listener` just before a method of one response runs. */
function before(response: ServerResponse, method: 'write' | 'end', listener: () => void): void {
  const original = response[method] as (...args: unknown[]) => never;
  response[method] = function (this: ServerResponse, ...args: unknown[]): never {
    listener();
    return original.apply(this, args);
  };
}

/** Whoever upgrades a connection writes to its socket and leaves the response alone, so it ends with the socket. */
function followUpgrade(response: ServerResponse, followUp: FollowUp): void {
  const request: IncomingMessage & { upgrade?: boolean } = response.req;
  const socket = response.socket ?? request.socket;
  const { bytesWritten } = socket;
  const closed = (): void => {
    // Node says false of a request that it gave to an ordinary handler, which any client can send the header to.
    const upgraded = request.upgrade !== false || socket.bytesWritten > bytesWritten;
    if (upgraded && !response.headersSent) followUp.finish(SWITCHING_PROTOCOLS);
  };
  if (socket.destroyed) closed();
  else socket.once('close', closed);
  response.once('finish', () => socket.off('close', closed));
}

/**
 * Tells the status when the response ends. A stream whose client is gone is either never ended, or ended as a failure
 * that the hang-up itself caused, so there the status that it began with is told.
 */
export function followResponse(response: ServerResponse, followUp: FollowUp): void {
  const finish = (): void => followUp.finish(response.statusCode);
  let piped = false;
  response.once('pipe', () => {
    piped = true;
  });
  // After a hang-up there is no 'finish' event, but the handler still calls `end`.
  before(response, 'end', finish);
  if (response.req?.headers.upgrade) followUpgrade(response, followUp);

  whenClosed(response, () => {
    if (piped || response.headersSent) {
      followUp.interrupt();
      finish();
      return;
    }
    followUp.abandon();
    response.once('pipe', finish);
    before(response, 'write', finish);
  });
}
