/** Follows a charged request to its end. A client that hangs up does not end it: the handler is still at work. */
import type { ServerResponse } from 'node:http';
import type { Charge } from '../limiter/charge.js';
import type { Events } from '../limiter/events.js';
import { messageOf, quote, type Warning } from '../model/errors.js';
import { isPending } from '../model/eventually.js';

/** Tells the status that the handler answered with. Only the first call counts. */
export type Finish = (status: number) => void;

export function followCharge(
  charge: Charge,
  response: ServerResponse,
  refundIf: ((status: number) => unknown) | undefined,
  events: Events,
): Finish {
  const warn = (code: Warning['code'], what: string) => (error: unknown) =>
    events.warnOnce({ code, message: `${what}: ${quote(messageOf(error))}` });
  const once = (step: () => Promise<void>): (() => void) => {
    let started = false;
    return () => {
      if (!started) step().catch(warn('CLEANUP_FAILED', 'a charge could not be closed after its response'));
      started = true;
    };
  };
  const keep = once(() => charge.keep());
  const freeSlots = once(() => charge.freeSlots());
  const refund = once(() => charge.refund());

  let finished = false;
  async function finish(status: number): Promise<void> {
    if (finished) return;
    finished = true;
    freeSlots();
    try {
      const wanted = refundIf?.(status);
      if (isPending(wanted) ? await wanted : wanted) return refund();
    } catch (error) {
      warn('CALLBACK_FAILED', 'refundIf threw, so the charge stands')(error);
    }
    keep();
  }

  // A stream whose client is gone is either never ended, or ended as a failure that the hang-up itself caused.
  // So the status that it began with is the outcome.
  let piped = false;
  let gone = false;
  function hungUp(): void {
    gone = true;
    if (piped || response.headersSent) void finish(response.statusCode);
    else if (!finished) keep();
  }
  response.once('pipe', () => {
    piped = true;
    if (gone) hungUp();
  });

  // After a hang-up there is no 'finish' event, but the handler still calls `end`.
  const end = response.end as (...args: unknown[]) => ServerResponse;
  response.end = function (this: ServerResponse, ...args: unknown[]): ServerResponse {
    void finish(this.statusCode);
    return end.apply(this, args);
  } as ServerResponse['end'];
  if (response.destroyed) hungUp();
  else response.once('close', hungUp);
  return finish;
}
