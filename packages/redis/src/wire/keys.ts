/** Which keys a job declares, in the order that the script takes them. */

import {
  attemptKey,
  beside,
  isNoted,
  isOnReservation,
  type Job,
  noteKey,
  type Operation,
  ownerKey,
  type Period,
  recordKey,
} from '@tallygate/core';
import type { Entry } from '../batching/batch.js';

export function declaresHolds({ policy, holdMs }: Operation, { job, allHolds }: Entry): boolean {
  return policy.holdMs > 0 || holdMs > 0 || allHolds || job.verb === 'reset' || job.verb === 'confirm';
}

/** The ticket that names the operation's note, if the job may read or write one. */
export function noteTicketOf(operation: Operation, job: Job): string | undefined {
  if (job.verb === 'refund') return job.noteTicket;
  if (!job.ticket || job.verb === 'void') return undefined;
  return isOnReservation(job) || job.verb === 'confirm' || isNoted(operation, job) ? job.ticket : undefined;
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
  if (policy.journal) keys.push(beside(cell, 'journal'));
  if (policy.marks || job.verb === 'reset') keys.push(beside(cell, 'marks'));
  const ticket = noteTicketOf(operation, job);
  if (ticket) keys.push(noteKey(owner, period.path, ticket));
}

export function pushKeys(keys: string[], head: string, entry: Entry, periods: readonly Period[]): void {
  const { job } = entry;
  const { operations, record, verb } = job;
  for (let index = 0; index < operations.length; index++) {
    pushOperationKeys(keys, head, entry, operations[index] as Operation, periods[index] as Period);
  }
  if (!record) return;
  if (verb === 'begin' || verb === 'commit' || verb === 'void') keys.push(attemptKey(head, record.tag, record.id));
  keys.push(recordKey(head, record.tag, record.id));
}
