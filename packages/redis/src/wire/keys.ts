/** Which keys a job declares, in the order that the script takes them. */

import {
  beside,
  isNoted,
  isOnReservation,
  type Job,
  lockKey,
  noteKey,
  type Operation,
  ownerKey,
  type Period,
  periodsPathOf,
  recordKey,
  splitPathsOf,
  verdictKey,
  walletPathsOf,
} from '@tallygate/core';
import type { Entry } from '../batching/batch.js';

export function declaresHolds({ policy, holdMs }: Operation, { job, allHolds }: Entry): boolean {
  return policy.holdMs > 0 || holdMs > 0 || allHolds || job.verb === 'reset' || job.step !== undefined;
}

/** Another's intent may be in the pace, whether or not the call that meets it is paced. */
export function declaresPace({ policy }: Operation, { verb, step }: Job): boolean {
  return policy.isPaced || (verb === 'drop' && step?.dueInMs === undefined && policy.lengthMs > 0);
}

/** The ticket that names the operation's note, if the job may read or write one. */
export function noteTicketOf(operation: Operation, job: Job): string | undefined {
  return job.ticket && job.verb !== 'refund' && (isOnReservation(job) || isNoted(operation, job))
    ? job.ticket
    : undefined;
}

/** Only a period's first charge reads the one before, so a charge names those keys when it is sent back for them. */
export function declaresBefore({ rollsFrom }: Period, { job, allHolds }: Entry): boolean {
  return rollsFrom !== undefined && (allHolds || job.verb !== 'charge' || job.step !== undefined);
}

function pushPeriodKeys(keys: string[], owner: string, { policy }: Operation, period: Period, entry: Entry): void {
  if (policy.listsPeriods) keys.push(owner + periodsPathOf(policy.path));
  if (!policy.hasCredit) return;
  for (const each of [...splitPathsOf(period.path), ...walletPathsOf(policy.name)]) keys.push(owner + each);
  if (!declaresBefore(period, entry)) return;
  const before = owner + period.rollsFrom;
  keys.push(before, beside(before, 'holds'), splitPathsOf(before)[0]);
}

export function pushOperationKeys(
  keys: string[],
  head: string,
  entry: Entry,
  operation: Operation,
  period: Period,
): void {
  const { policy } = operation;
  const { job } = entry;
  const owner = ownerKey(head, operation.tag, operation.member);
  const cell = owner + period.path;
  const holds = declaresHolds(operation, entry);
  keys.push(cell);
  if (holds) keys.push(beside(cell, 'holds'));
  if (period.previousPath) keys.push(owner + period.previousPath);
  if (period.previousPath && holds) keys.push(beside(owner + period.previousPath, 'holds'));
  if (policy.algorithm.keys.hasEntries) keys.push(beside(cell, 'entries'));
  if (policy.blockFor || job.verb === 'reset') keys.push(owner + policy.blockPath);
  if (declaresPace(operation, job) || job.verb === 'reset') keys.push(owner + policy.pacePath);
  if (job.verb === 'reset') keys.push(...splitPathsOf(cell));
  else if (policy.keptMs > 0) pushPeriodKeys(keys, owner, operation, period, entry);
  if (policy.journal) keys.push(beside(cell, 'journal'));
  if (policy.marks || job.verb === 'reset') keys.push(beside(cell, 'marks'));
  const ticket = noteTicketOf(operation, job);
  if (ticket) keys.push(noteKey(owner, period.path, ticket));
}

export function pushKeys(keys: string[], head: string, entry: Entry, periods: readonly Period[]): void {
  const { job } = entry;
  const { operations, record, step } = job;
  for (let index = 0; index < operations.length; index++) {
    pushOperationKeys(keys, head, entry, operations[index] as Operation, periods[index] as Period);
  }
  if (job.verb === 'recall') keys.push(job.receipt?.key as string);
  if (step?.decider && (step.phase === 'decide' || job.verb === 'verdict' || job.verb === 'forget'))
    keys.push(verdictKey(head, step.decider, step.intent));
  if (record && step) keys.push(lockKey(head, record.tag, record.id));
  if (record) keys.push(recordKey(head, record.tag, record.id));
}
