import { invalid, isUnavailable, messageOf, quote, TallygateError } from '../base/errors.js';
import type { Decision } from '../jobs/decision.js';
import type { Operation } from '../jobs/operation.js';
import type { Wait } from '../waiting/wait.js';
import type { Charge } from './charge.js';
import type { Engine } from './engine.js';
import { isReservable, type Request } from './plan.js';
import { Renewals } from './renewal.js';

declare module '../base/errors.js' {
  interface TallygateError {
    /** With the code `REFUSED`, the refusal. */
    readonly decision?: Decision;
  }
}

type Work<Result> = (decision: Decision) => Result | PromiseLike<Result>;
type Run = <Result>(operations: readonly Operation[], work: Work<Result>, wait: Wait) => Promise<Result>;

const CONSUME: Request = { mode: 'consume', freesSlots: true, runsWork: true };
const RESERVE: Request = { ...CONSUME, mode: 'reserve' };

function refused(decision: Decision): TallygateError {
  const { reason, retryAfterMs, limits } = decision;
  const names = limits.filter(({ allowed, shadow }) => !allowed && !shadow).map(({ name }) => quote(name));
  const advice = retryAfterMs === null ? 'waiting cannot help' : `try again in ${retryAfterMs} ms, or raise maxWait`;
  return Object.assign(new TallygateError('REFUSED', `refused by ${names.join(', ')} (${reason}): ${advice}`), {
    decision,
  });
}

/** Holds its slots and estimates for as long as the work lasts, and then closes them. */
async function whileHolding<Result>(
  { stores, events }: Engine,
  charge: Charge,
  holdMs: number,
  work: Work<Result>,
): Promise<Result> {
  const renewals = new Renewals(stores.runtime, holdMs, () => charge.renew());
  renewals.start();
  try {
    return await work(charge.decision);
  } finally {
    renewals.stop();
    if (renewals.pending) await renewals.pending;
    // The work is done, so its result must not be lost to a fault here. The store goes on trying after an outage.
    await Promise.all([charge.freeSlots(), charge.keep()]).catch((error: unknown) => {
      if (isUnavailable(error)) return;
      const message = `a charge could not be closed after its work: ${quote(messageOf(error))}`;
      events.warnOnce({ code: 'CLEANUP_FAILED', message });
    });
  }
}

async function perform<Result>(
  engine: Engine,
  operations: readonly Operation[],
  charge: Charge,
  work: Work<Result>,
): Promise<Result> {
  if (!charge.decision.allowed) throw refused(charge.decision);
  const holdMs = Math.min(...operations.map(({ policy }) => policy.holdMs || Infinity));
  engine.backlog.count(operations, 'running', 1);
  try {
    return await (holdMs === Infinity ? work(charge.decision) : whileHolding(engine, charge, holdMs, work));
  } finally {
    engine.backlog.count(operations, 'running', -1);
  }
}

/** `limiter.run`. What a limit with `hold` is charged is an estimate that the work may settle, as in middleware. */
export function runnerOn(engine: Engine): Run {
  const start = <Result>(charge: Charge, work: Work<Result>, operations: readonly Operation[]): Promise<Result> =>
    perform(engine, operations, charge, work);
  // Neither `async` nor a closure for each job, which would add half to the memory of one that waits.
  return <Result>(operations: readonly Operation[], work: Work<Result>, wait: Wait) => {
    if (typeof work !== 'function')
      throw invalid('work', work, 'is not valid: give a function, such as () => send(job)');
    const request = operations.some(isReservable) ? RESERVE : CONSUME;
    return engine.waitFor<Work<Result>, unknown>(operations, request, wait, start, work) as Promise<Result>;
  };
}
