import type { Engine, Eventually, Operation, Outcome, Payer, Tally } from '@tallygate/core';

export type Verb = 'charge' | 'peek' | 'refund' | 'reset';

const talliesOf = ({ tallies }: Outcome): readonly Tally[] => tallies;

/** Runs `count`, unless the payer is banned. `refuse` is given how long the ban still lasts, which may be Infinity. */
export function unlessBanned<Result>(
  { stores }: Engine,
  payer: Payer,
  count: () => Eventually<Result>,
  refuse: (leftMs: number) => Result,
): Eventually<Result> {
  return stores.withOverrides([payer], () => {
    const leftMs = stores.overrides.bannedForMs(payer);
    return leftMs > 0 ? refuse(leftMs) : count();
  });
}

/** Runs a job. A fault is reported and rejects, whatever `onStoreError` says. */
export function run({ stores }: Engine, verb: Verb, operations: readonly Operation[]): Promise<readonly Tally[]> {
  return stores.runAs({ verb, operations }, talliesOf);
}
