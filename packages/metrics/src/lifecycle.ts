/** What becomes of a request besides its decision: its wait, its reservation, and the steps that finish it. */
import { type Engine, isReservable, type TallygateError, type WaitEvent, type Watcher } from '@tallygate/core';
import {
  ABANDONED_STEPS,
  BACKLOG,
  type Backend,
  RESERVATIONS,
  SHED_REQUESTS,
  UNFINISHED_STEPS,
  WAIT_DURATION,
  WAITS,
} from './instruments.js';

/** Records until the function that it returns is called. `labelOf` gives the label for the name of a limit. */
export function recordLifecycle(
  { events, stores, backlog }: Engine,
  backend: Backend,
  labelOf: (name: string) => string,
): () => void {
  const reservations = backend.counter(RESERVATIONS);
  const waits = backend.counter(WAITS);
  const waitDuration = backend.histogram(WAIT_DURATION);
  const backlogged = backend.gauge(BACKLOG);
  const shed = backend.counter(SHED_REQUESTS);
  const unfinished = backend.gauge(UNFINISHED_STEPS);
  const abandoned = backend.counter(ABANDONED_STEPS);
  let reported = 0;

  for (const cause of ['hot-key', 'overload']) shed(0, { cause });
  abandoned(0, {});
  unfinished(0, {});

  const watcher: Watcher = {
    reservation(operations, status) {
      const names = new Set(operations.filter(isReservable).map(({ policy }) => policy.name));
      for (const name of names) reservations(1, { limit: labelOf(name), status });
    },
    steps(size, wasAbandoned) {
      unfinished(size - reported, {});
      reported = size;
      if (wasAbandoned) abandoned(1, {});
    },
  };

  function onWait({ limits, durationMs, status }: WaitEvent): void {
    for (const name of new Set(limits)) waits(1, { limit: labelOf(name), status });
    waitDuration(durationMs / 1000);
  }

  function onBacklog(name: string, state: string, change: number): void {
    backlogged(change, { limit: labelOf(name), state });
  }

  function moveBacklog(sign: 1 | -1): void {
    for (const { name, waiting, running } of backlog.list()) {
      onBacklog(name, 'waiting', sign * waiting);
      onBacklog(name, 'running', sign * running);
    }
  }

  function onStoreError(error: TallygateError): void {
    const cause = stores.shedFor(error);
    if (cause) shed(1, { cause });
  }

  moveBacklog(1);
  backlog.listeners.add(onBacklog);
  events.watchers.add(watcher);
  events.on('wait', onWait);
  events.on('storeError', onStoreError);
  return () => {
    events.watchers.delete(watcher);
    events.off('wait', onWait);
    events.off('storeError', onStoreError);
    // No one would lower the gauges again.
    if (backlog.listeners.delete(onBacklog)) moveBacklog(-1);
    watcher.steps(0, false);
  };
}
