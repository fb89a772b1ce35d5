/** A job and its operations, as the records of lua/wire.json. */

import {
  isClosed,
  isOnReservation,
  type Job,
  journalVerbOf,
  newCostOf,
  type Operation,
  type Period,
  type Step,
} from '@tallygate/core';
import type { Entry } from '../batching/batch.js';
import { type WireJob, writeJob, writeOp } from './format.generated.js';
import { declaresBefore, declaresHolds, declaresPace, noteTicketOf, pushOperationKeys } from './keys.js';

/** A backlog that has not cleared in this many calls gets larger ones, or a distant Redis would never catch up. */
const PATIENT_CALLS: number = 8;
const LARGE_BUDGET: number = 800;

/** JSON has no Infinity. The script takes anything past 2^53 for it. */
function finite(number: number): number | string {
  return number === Infinity ? '1e18' : number === -Infinity ? '-1e18' : number;
}

function widthOf(operation: Operation, period: Period, entry: Entry): number {
  const keys: string[] = [];
  pushOperationKeys(keys, '', entry, operation, period);
  return keys.length;
}

function describeOperation(operation: Operation, period: Period, entry: Entry, isGuarded: boolean): string {
  const { policy, holdMs } = operation;
  const { job } = entry;
  const note = noteTicketOf(operation, job) !== undefined;
  const onReservation = isOnReservation(job);
  // A reset only removes keys, and reads no packs.
  const hasCredit = policy.hasCredit && job.verb !== 'reset';
  return writeOp({
    rule: hasCredit ? 'credit' : policy.algorithm.name,
    cost: operation.cost,
    limit: finite(operation.limit),
    lower: finite(operation.lower),
    start: period.start,
    stop: finite(period.end),
    length: policy.lengthMs,
    burst: policy.burst,
    holds: declaresHolds(operation, entry) || undefined,
    hold: (onReservation && job.verb !== 'amend' ? 0 : holdMs) || undefined,
    blockFor: policy.blockFor,
    resets: policy.resetsAfterBlock || undefined,
    paced: declaresPace(operation, job) || undefined,
    shadow: policy.shadow || undefined,
    ttl: policy.ttlMs || undefined,
    mustExist: policy.mustExist || undefined,
    chargedAt: operation.chargedAt,
    expects: operation.expects,
    opened: operation.opened || undefined,
    actual: onReservation ? newCostOf(operation, job.verb) : undefined,
    width: onReservation || isGuarded || job.verb === 'reset' ? widthOf(operation, period, entry) : undefined,
    closed: isClosed(period) || undefined,
    banned: (job.verb === 'amend' && operation.bannedUntil !== undefined) || undefined,
    listed: (policy.listsPeriods && job.verb !== 'reset') || undefined,
    rollover: period.rollsFrom ? policy.rollover : undefined,
    before: (hasCredit && declaresBefore(period, entry)) || undefined,
    credits: policy.credits || undefined,
    overage: policy.overage ? Number(finite(policy.overage)) : undefined,
    journal: policy.journal || undefined,
    marks: policy.marks?.map(({ text }) => text),
    note: note || undefined,
    retain: policy.keptMs || undefined,
    within: operation.settleWithinMs,
    span: onReservation ? holdMs : undefined,
  });
}

/** What only some verbs have. */
function detailsOf(job: Job): Partial<WireJob> | undefined {
  switch (job.verb) {
    case 'settle':
    case 'cancel':
    case 'keep':
      return { known: job.known, amendedBy: job.amendedBy, by: job.by };
    case 'amend':
      return { known: job.known, amendedBy: job.amendedBy, extends: job.holdMs };
    case 'refund':
      return { unheard: job.unheard };
    case 'set':
      return { includesHeld: job.includesHeld || undefined };
    case 'journal':
      return {
        range: [
          job.after ? `(${job.after}` : String(job.fromMs),
          job.toMs < Infinity ? String(Math.max(0, job.toMs - 1)) : '+',
        ],
      };
    case 'add-pack':
      return { pack: [job.pack.id, job.pack.amount, job.pack.priority, job.pack.expiresAt] };
    case 'revoke-pack':
      return { pack: [job.id] };
    case 'recall':
      return { serial: job.receipt?.serial };
    default:
      return undefined;
  }
}

function describeStep({ phase, intent, decider, guards, dueInMs, asOf, plan }: Step, job: Job): Partial<WireJob> {
  // What ends an intent must not wait for another to end.
  const patient = phase === undefined || phase === 'apply' ? { patient: true } : undefined;
  return { phase, intent, decider, guards, dueIn: dueInMs, asOf, plan, locks: job.record && true, ...patient };
}

/** A job on a charge's holds must wait for them if the charge was made across slots, and is yet to be applied. */
function guardsOf(job: Job, hasSlots: boolean): string | undefined {
  return hasSlots && (isOnReservation(job) || job.verb === 'refund') ? job.ticket : undefined;
}

export function describeJob(
  entry: Entry,
  periods: readonly Period[],
  now: number | undefined,
  keysEach: number,
  hasSlots: boolean,
): string {
  const { job } = entry;
  const { verb, operations, ticket, record, step } = job;
  const described: WireJob = {
    verb,
    keysEach,
    size: operations.length,
    hasSlots,
    now,
    ticket,
    recordTtl: record?.ttlMs,
    fingerprint: record?.fingerprint || undefined,
    memo: record && job.memo,
    times: record && job.times,
    parts: record && job.parts,
    budget: entry.backlogs >= PATIENT_CALLS ? LARGE_BUDGET : undefined,
    label: job.label,
    as: operations.some(({ policy }) => policy.journal) ? journalVerbOf(job) : undefined,
    patient: entry.patient || undefined,
    guards: ticket && guardsOf(job, hasSlots),
  };
  Object.assign(described, detailsOf(job), step && describeStep(step, job));
  let text = `[${writeJob(described)}`;
  for (let index = 0; index < operations.length; index++) {
    text += `,${describeOperation(operations[index] as Operation, periods[index] as Period, entry, !!described.guards)}`;
  }
  return `${text}]`;
}
