/** Reads the text that a reply carries beside its numbers. */
import {
  abbreviate,
  bucketPath,
  clash,
  type Job,
  type JournalVerb,
  type Outcome,
  otherShards,
  quote,
  type Span,
  type StoredLine,
  type StoredPack,
  type Tally,
  TallygateError,
} from '@tallygate/core';
import { corrupt, unavailable } from '../failures.js';

interface Fault {
  key?: string;
  text?: string;
  lost?: string;
}

type StoredReplay = Record<'ticket' | 'fingerprint' | 'memo' | 'value' | 'applied', string> & {
  chargedAt: number;
  times?: string;
  parts?: string;
  steps?: string;
};

interface StoredPage {
  lines?: [id: string, fields: string[]][];
  more: boolean;
}

interface Noted extends Partial<Record<'text' | 'spans' | 'packs', string>> {
  refusal?: Outcome['packRefusal'];
  replayed?: true;
}

/** A value that is only numbers and their names. Any other may be another program's, and private. */
const NUMBERS: RegExp = /^-?[\d.]+( \w+=[\d.-]*)*$/;

export function errorOf({ operations }: Job, note: unknown): TallygateError {
  const { key, text, lost } = note as Fault;
  if (lost) {
    const fix = 'nothing held there will come back, so reconcile the counter, and set maxmemory-policy to noeviction';
    return new TallygateError('HOLDS_LOST', `Redis has dropped ${quote(lost)}, the open holds of a counter: ${fix}`);
  }
  const windowed = operations.find(
    ({ policy }) => policy.algorithm.keys.window === 'each' && key?.includes(bucketPath(policy.path, '')),
  );
  if (windowed && /^-[1-9]\d*( |$)/.test(text ?? '')) return clash(windowed.policy.name);
  const shards = /^0 part=(\d+)$/.exec(text ?? '')?.[1];
  const counter = shards && operations.find(({ policy }) => policy.algorithm.isStock && key?.endsWith(policy.path));
  if (counter) return otherShards(counter.policy.name, Number(shards), 1);
  if (key) return corrupt(quote(key), text && (NUMBERS.test(text) ? text : abbreviate(text)));
  if (!text?.includes('WRONGTYPE')) return unavailable('Redis refused part of the call', text);
  return corrupt(
    `a key beside the value of ${operations.map(({ policy }) => quote(policy.name)).join(' or ')}`,
    undefined,
  );
}

export function replayOf({ record }: Job, note: unknown, tallies: readonly Tally[]): Outcome {
  const { ticket, fingerprint, memo, chargedAt, times, parts, steps, value, applied } = note as StoredReplay;
  return {
    status: fingerprint === record?.fingerprint ? 'replayed' : 'mismatch',
    tallies,
    replay: {
      ticket,
      memo,
      chargedAt,
      times: times ? times.split(',').map(Number) : undefined,
      parts: parts ? parts.split(',').map(Number) : undefined,
      steps,
      value: Number(value),
      applied: Number(applied),
    },
  };
}

/** What a line of the journal stores of the sources that paid for it. */
export function paidOf(text: string): StoredLine['spent'] {
  const [rollover = 0, credits = 0, overage = 0] = text.split(' ').map((part) => Number(part) + 0);
  return { rollover, credits, overage };
}

function pageOf(note: unknown): Outcome['page'] {
  const { lines = [], more } = note as StoredPage;
  return {
    more,
    lines: lines.map(([id, [, verb, , amount, , total, , label, , paid]]) => ({
      id,
      atMs: Number.parseInt(id, 10),
      verb: verb as JournalVerb,
      amount: Number(amount),
      total: Number(total),
      ...(label && { label }),
      ...(paid && { spent: paidOf(paid) }),
    })),
  };
}

function packOf(text: string): StoredPack {
  const parts = text.split(' ');
  const [, amount = 0, left = 0, spent = 0, expired = 0, revoked = 0, ...rest] = parts.map(Number);
  const [priority = 0, addedAt = 0, expiresAt = 0, keptUntil = 0, mark] = rest;
  const id = parts.at(-1) as string;
  return { id, amount, left, spent, expired, revoked, priority, addedAt, expiresAt, keptUntil, isRevoked: mark === 1 };
}

function spanOf(text: string): Span {
  const [start, end, bucket = ''] = text.split(':');
  return { start: Number(start), end: Number(end), bucket };
}

/** The outcome of a verb that answers with a note. */
export function notedOf({ verb }: Job, note: unknown, tallies: readonly Tally[]): Outcome {
  if (verb === 'journal') return { status: 'ok', tallies, page: pageOf(note) };
  const { text, spans, packs, refusal, replayed } = note as Noted;
  return {
    status: replayed ? 'replayed' : 'ok',
    tallies,
    text,
    spans: spans ? spans.split('\n').map(spanOf) : undefined,
    packs: packs ? packs.split('\n').map(packOf) : undefined,
    packRefusal: refusal,
  };
}
