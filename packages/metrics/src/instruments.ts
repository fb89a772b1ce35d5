/** What is measured, in terms that both metrics libraries can express. docs/monitoring.md lists it. */

export type Labels = Readonly<Record<string, string>>;

export interface CounterSpec {
  /** As OpenTelemetry spells it. Prometheus gets what an OpenTelemetry Collector would make of it. */
  readonly name: string;
  readonly help: string;
  readonly labels: readonly string[];
}

export interface HistogramSpec {
  readonly name: string;
  readonly help: string;
  readonly unit?: 's';
  readonly buckets: readonly number[];
}

/** A metrics library, reduced to what Tallygate needs of it. */
export interface Backend {
  counter(spec: CounterSpec): (amount: number, labels: Labels) => void;
  /** A figure that goes up and down. It is moved and never set, so that limiters add up. */
  gauge(spec: CounterSpec): (change: number, labels: Labels) => void;
  histogram(spec: HistogramSpec): (value: number) => void;
}

export const DECISIONS: CounterSpec = {
  name: 'tallygate.decisions',
  help: 'Decisions, counted once for each limit in them, by what that limit said.',
  labels: ['limit', 'outcome'],
};

export const DEGRADED_DECISIONS: CounterSpec = {
  name: 'tallygate.degraded_decisions',
  help: 'Decisions that onStoreError made because the store failed, counted once for each limit in them.',
  labels: ['limit', 'outcome'],
};

export const COUNTER_OPERATIONS: CounterSpec = {
  name: 'tallygate.counter.operations',
  help: "Calls of a counter's own methods.",
  labels: ['counter', 'method', 'status'],
};

export const SCRIPT_CALLS: CounterSpec = {
  name: 'tallygate.script.calls',
  help: 'Calls of the script in Redis, resends and probes included.',
  labels: [],
};

export const SCRIPT_RELOADS: CounterSpec = {
  name: 'tallygate.script.reloads',
  help: 'Calls that had to send the source of the script, because Redis did not have it.',
  labels: [],
};

export const STORE_ERRORS: CounterSpec = {
  name: 'tallygate.store.errors',
  help: 'Requests that the store failed, by error code.',
  labels: ['code'],
};

export const BATCH_SIZE: HistogramSpec = {
  name: 'tallygate.batch.size',
  help: 'Decisions and other requests carried by one script call.',
  buckets: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024],
};

export const STORE_DURATION: HistogramSpec = {
  name: 'tallygate.store.duration',
  help: 'Time from sending a script call to its reply or error.',
  unit: 's',
  // The latency alert compares with 10 ms, which is exact only at the edge of a bucket.
  buckets: [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5],
};

export const REFUSALS: CounterSpec = {
  name: 'tallygate.refusals',
  help: 'Refusals, counted for each limit or counter that refused, by its own reason.',
  labels: ['limit', 'reason'],
};

export const RESERVATIONS: CounterSpec = {
  name: 'tallygate.reservations',
  help: 'Reservations that were opened and how they ended, counted once for each name that they hold.',
  labels: ['limit', 'status'],
};

export const WAITS: CounterSpec = {
  name: 'tallygate.waits',
  help: 'Calls that were allowed to wait, counted once for each name in them, by how they ended.',
  labels: ['limit', 'status'],
};

export const WAIT_DURATION: HistogramSpec = {
  name: 'tallygate.wait.duration',
  help: 'Time from a call that was allowed to wait to its end.',
  unit: 's',
  buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
};

export const BACKLOG: CounterSpec = {
  name: 'tallygate.backlog',
  help: 'Calls that are waiting for room, and jobs of run that are under way, counted once for each name in them.',
  labels: ['limit', 'state'],
};

export const SHED_REQUESTS: CounterSpec = {
  name: 'tallygate.shed_requests',
  help: 'Requests that were given up, since Redis could not have answered them in time.',
  labels: ['cause'],
};

export const UNFINISHED_STEPS: CounterSpec = {
  name: 'tallygate.unfinished_steps',
  help: 'Steps that complete or take back a decision, and that Redis has not yet acknowledged.',
  labels: [],
};

export const ABANDONED_STEPS: CounterSpec = {
  name: 'tallygate.abandoned_steps',
  help: 'Steps that complete or take back a decision, and that were given up.',
  labels: [],
};
