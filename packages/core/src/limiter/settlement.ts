import type { Job, Operation } from '../model/job.js';
import { isReservable } from './plan.js';
import type { Stores } from './stores.js';

function isBinding(operation: Operation): boolean {
  return isReservable(operation) && !operation.policy.shadow;
}

/**
 * Runs a `settle`, `cancel` or `keep`, and says whether the reservation was open. Its enforced holds close as one.
 * A slot lapses at a time of its own and a shadow limit may hold nothing, so each of those is closed by itself.
 */
export async function closeHolds(stores: Stores, job: Omit<Job, 'now'>, degraded: boolean): Promise<boolean> {
  const binding = job.operations.filter(isBinding);
  const loose = job.operations.filter((each) => !isBinding(each));
  const close = async (operations: readonly Operation[], decides: boolean): Promise<boolean> => {
    const { status } = await stores.run({ ...job, operations, once: decides ? job.once : undefined }, degraded);
    return decides && status === 'ok';
  };
  const closed = await Promise.all([
    binding.length > 0 && close(binding, true),
    ...loose.map((each) => close([each], binding.length === 0)),
  ]);
  return closed.includes(true);
}
