/** A `charge` or a `peek` in which some limits are leased. */

import { isUnavailable } from '../base/errors.js';
import { after, type Eventually, isPending } from '../base/eventually.js';
import type { Job, SpendJob } from '../jobs/job.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { fits, refuses, type Tally } from '../jobs/tally.js';
import type { Backend } from './backend.js';
import type { Lease } from './lease.js';
import { isLeased, type Leases } from './leases.js';
import { witnessOf } from './witness.js';

const NOTHING: Outcome = { status: 'ok', tallies: [] };

function outcomeOf(tallies: readonly Tally[]): Outcome {
  return { status: tallies.some(refuses) ? 'refused' : 'ok', tallies };
}

function outcomeOfOne(tally: Tally): Outcome {
  return { status: refuses(tally) ? 'refused' : 'ok', tallies: [tally] };
}

/** Judges the rest of a refused decision, which may still earn a lock-out or turn out to be a replay. */
function judge(job: SpendJob, backend: Backend): Eventually<Outcome> {
  const { now, deadline, record } = job;
  const stock = job.operations.filter(({ policy }) => policy.algorithm.isStock);
  const limits = job.operations.filter((each) => !stock.includes(each));
  const steps = [
    limits.length > 0 || record ? backend.send({ ...job, verb: 'refuse', operations: limits }) : NOTHING,
    stock.length > 0 ? backend.send({ verb: 'peek', operations: stock, now, deadline }) : NOTHING,
  ];
  return Promise.all(steps).then(([judged = NOTHING, seen = NOTHING]) => ({
    ...judged,
    status: judged.replay ? judged.status : 'refused',
    tallies: [...judged.tallies, ...seen.tallies],
  }));
}

/** The leases come first, since what they gave can be put back with no round trip. */
async function chargeInSteps(job: SpendJob, leases: Leases, backend: Backend): Promise<Outcome> {
  const own = job.operations.filter(isLeased).map((operation) => ({ operation, lease: leases.for(operation) }));
  const taking = own.map(({ operation, lease }) => lease.take(operation, job.now));
  // Only a job that waits for a refill needs one, and a job with a deadline shares fewer calls.
  const deadline = taking.some(isPending) ? backend.runtime.now() + backend.timeoutMs : undefined;
  const results = await Promise.allSettled(taking);
  const taken = new Map<Tally, Lease>();
  for (const [at, result] of results.entries()) {
    if (result.status === 'fulfilled') taken.set(result.value, own[at]?.lease as Lease);
  }
  const putBack = (): Tally[] => [...taken].map(([tally, lease]) => lease.putBack(tally));
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) {
    putBack();
    throw failure.reason;
  }

  const rest = { ...job, operations: job.operations.filter((each) => !isLeased(each)), deadline };
  let outcome = NOTHING;
  try {
    if ([...taken.keys()].some(refuses)) outcome = await judge(rest, backend);
    else if (rest.operations.length > 0 || rest.record) outcome = await backend.send(rest);
  } catch (error) {
    // If the record was written after all, a retry is answered as a replay, so what it stands for must stay.
    if (!(job.record && isUnavailable(error))) putBack();
    throw error;
  }
  const all = [...(outcome.status === 'ok' ? taken.keys() : putBack()), ...outcome.tallies];
  return {
    ...outcome,
    tallies: job.operations.flatMap((each) => all.find(({ operation }) => operation === each) ?? []),
  };
}

export function chargeLeased(job: SpendJob, leases: Leases, backend: Backend): Eventually<Outcome> {
  if (job.operations.length === 1 && !job.record) {
    const operation = job.operations[0] as Operation;
    return after(leases.for(operation).take(operation, job.now), outcomeOfOne);
  }
  const outcome = chargeInSteps(job, leases, backend);
  backend.track(outcome);
  return outcome;
}

/** What this process has leased and not spent is room to it, though the store counts it as used. */
export function peekLeased(job: Job, leases: Leases, backend: Backend): Eventually<Outcome> {
  const leased = job.operations.filter(isLeased);
  const operations = [...job.operations, ...leased.map((each) => witnessOf(each))];
  return after(backend.send({ ...job, operations }), ({ tallies }) => {
    const witnesses = tallies.slice(job.operations.length).values();
    const withLeases = (tally: Tally): Tally => {
      if (!isLeased(tally.operation)) return tally;
      const witness = (witnesses.next().value as Tally).value;
      const left = leases.on(tally.operation).reduce((sum, lease) => sum + lease.leftIn(tally, witness), 0);
      const own = { ...tally, value: Math.max(0, tally.value - left) };
      return { ...own, verdict: fits(own) ? 'fits' : 'short' };
    };
    return outcomeOf(tallies.slice(0, job.operations.length).map(withLeases));
  });
}
