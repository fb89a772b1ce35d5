import { invalid, messageOf, quote, TallygateError } from '../base/errors.js';
import type { Decision } from '../jobs/decision.js';
import type { Operation } from '../jobs/operation.js';
import type { Wait } from '../waiting/wait.js';
import type { Engine } from './engine.js';
import { isReservable } from './plan.js';
import { Renewals } from './renewal.js';

declare module '../base/errors.js' {
  interface TallygateError {
    /** With the code `REFUSED`, the refusal. */
    readonly decision?: Decision;
  }
}

function refused(decision: Decision): TallygateError {
  const { reason, retryAfterMs, limits } = decision;
  const names = limits.filter(({ allowed, shadow }) => !allowed && !shadow).map(({ name }) => quote(name));
  const advice = retryAfterMs === null ? 'waiting cannot help' : `try again in ${retryAfterMs} ms, or raise maxWait`;
  return Object.assign(new TallygateError('REFUSED', `refused by ${names.join(', ')} (${reason}): ${advice}`), {
    decision,
  });
}

/** `limiter.run`. What a limit with `hold` is charged is an estimate that the work may settle, as in middleware. */
export async function run<Result>(
  engine: Engine,
  operations: readonly Operation[],
  work: (decision: Decision) => Result | PromiseLike<Result>,
  wait: Wait | undefined,
): Promise<Result> {
  if (typeof work !== 'function') throw invalid('work', work, 'is not valid: give a function, such as () => send(job)');
  const mode = operations.some(isReservable) ? 'reserve' : 'consume';
  const charge = await engine.decide(operations, { mode, freesSlots: true, wait });
  if (!charge.decision.allowed) throw refused(charge.decision);
  const holdMs = Math.min(...operations.map(({ policy }) => policy.holdMs || Infinity));
  if (holdMs === Infinity) return work(charge.decision);

  const renewals = new Renewals(engine.stores.runtime, holdMs, () => charge.renew());
  renewals.start();
  try {
    return await work(charge.decision);
  } finally {
    renewals.stop();
    if (renewals.pending) await renewals.pending;
    // The work is done, so its result must not be lost to a fault here.
    await Promise.all([charge.freeSlots(), charge.keep()]).catch((error: unknown) => {
      const message = `a charge could not be closed after its work: ${quote(messageOf(error))}`;
      engine.events.warnOnce({ code: 'CLEANUP_FAILED', message });
    });
  }
}
