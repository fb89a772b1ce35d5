import type { Engine } from '@tallygate/core';

/** One listener serves them all, and a limiter that was closed and dropped is not kept for it. */
const unfinished: Set<WeakRef<Engine['stores']>> = new Set();

function finishAll(): void {
  for (const each of unfinished) {
    const stores = each.deref();
    stores?.forget();
    stores?.flush();
  }
  unfinished.clear();
}

/**
 * A limiter's own connection lets the process end without `close()`. What was waiting for a timer is then done first:
 * leases go back, estimates stand and definitions are published.
 */
export function finishBeforeExit({ stores }: Engine): void {
  if (unfinished.size === 0) process.once('beforeExit', finishAll);
  for (const each of unfinished) if (!each.deref()) unfinished.delete(each);
  unfinished.add(new WeakRef(stores));
}
