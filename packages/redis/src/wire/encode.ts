/** Writes jobs as the keys and the arguments that lua/batch.lua reads. */

import { type Job, type Operation, onlyReads, type Period, type Policy } from '@tallygate/core';
import { type Entry, sameShape } from '../batching/batch.js';
import { describeJob } from './describe.js';
import { pushKeys, pushOperationKeys } from './keys.js';
import { Plain, type PlainRule } from './plain.js';

/** What the script is told once for a run of entries that differ only in their keys. */
export interface Shape {
  readonly periods: readonly Period[];
  /** The caller's time, when the server's is not to be used. */
  readonly now: number | undefined;
  readonly description: string;
  /** Of a plain job: its terms, each operation's rule, and what follows the hash tag in each of its keys. */
  readonly terms: readonly string[];
  readonly rules: readonly PlainRule[] | undefined;
  readonly suffixes: readonly (readonly string[])[] | undefined;
  /** How many numbers it is answered with, if it stays plain. */
  readonly width: number;
  /** It adds 1 to a fixed window of the server's clock, and has no flag. */
  readonly isSimplest: boolean;
}

export interface Encoded {
  readonly keys: string[];
  /** The first four are left for each attempt to fill in. */
  readonly args: string[];
  readonly entries: readonly Entry[];
  /** One for each entry. */
  readonly shapes: readonly Shape[];
  readonly writes: boolean;
  /** The shape of its only decision, if that is of the simplest kind. */
  readonly lone: Shape | undefined;
  /** The estimate of the server's time that chose the periods. */
  readonly plannedAt: number;
}

/** A plain shape, with what it was made for. */
interface Known {
  readonly shape: Shape;
  readonly job: Job;
  readonly hasSlots: boolean;
  readonly version: number;
}

/** An empty call, which only asks the time. */
export const PROBE_ARGUMENTS: readonly string[] = ['0', '0', '', '', ''];
/** As many as a limit has plans. */
const SHAPES_PER_POLICY: number = 8;

function continues(first: Entry, entry: Entry): boolean {
  const alike =
    first.waiters.length === entry.waiters.length &&
    first.allHolds === entry.allHolds &&
    first.patient === entry.patient;
  return alike && first.lagMs === entry.lagMs && first.backlogs === entry.backlogs && sameShape(first.job, entry.job);
}

function isAt({ periods }: Shape, at: number): boolean {
  for (const { start, end } of periods) if (at < start || at >= end) return false;
  return true;
}

function pushPlainKeys(keys: string[], head: string, { operations }: Job, suffixes: Shape['suffixes'] & object): void {
  for (let index = 0; index < operations.length; index++) {
    const { tag, member } = operations[index] as Operation;
    for (const suffix of suffixes[index] as readonly string[]) {
      keys.push(member ? `${head}${tag}}${member}${suffix.slice(1)}` : head + tag + suffix);
    }
  }
}

/** The short form of a call. The script turns it away if it meets anything unusual, and it is then sent in full. */
export function loneArguments(
  { periods, terms }: Shape,
  notBefore: number,
  deadline: number,
  receiptTtl: string,
): string[] {
  const { start, end } = periods[0] as Period;
  return [
    `${Math.max(notBefore, start)}`,
    `${Math.min(deadline, end)}`,
    receiptTtl,
    terms[3] as string,
    terms[5] as string,
  ];
}

export class Encoder {
  readonly plain: Plain = new Plain();
  readonly #known: WeakMap<Policy, Known[]> = new WeakMap();

  /** `callerNow` is given when the server may not read its own clock. */
  encode(
    entries: readonly Entry[],
    head: string,
    hasSlots: boolean,
    receipt: string,
    plannedAt: number,
    callerNow: number | undefined,
  ): Encoded {
    const keys = [receipt];
    // Plain jobs are told the time once for the call.
    const plainNow = entries[0]?.job.now ?? callerNow;
    const args = ['', '', '', '', plainNow === undefined ? '' : `${plainNow}`];
    const shapes: Shape[] = [];
    let writes = false;
    for (let index = 0; index < entries.length; ) {
      const from = index;
      const first = entries[index] as Entry;
      const now = first.job.now ?? callerNow;
      const at = now ?? plannedAt + first.lagMs;
      const shape =
        now === plainNow
          ? this.#shapeOf(first, hasSlots, now, at)
          : this.#describe(first, hasSlots, now, at, undefined);
      do {
        const entry = entries[index++] as Entry;
        shapes.push(shape);
        if (shape.suffixes) pushPlainKeys(keys, head, entry.job, shape.suffixes);
        else pushKeys(keys, head, entry, shape.periods);
      } while (index < entries.length && continues(first, entries[index] as Entry));
      args.push(shape.description, `${index - from}`, `${first.waiters.length}`);
      for (const term of shape.terms) args.push(term);
      writes ||= !onlyReads(first.job);
    }
    const isLone = entries.length === 1 && entries[0]?.waiters.length === 1 && shapes[0]?.isSimplest;
    return { keys, args, entries, shapes, writes, lone: isLone ? shapes[0] : undefined, plannedAt };
  }

  #shapeOf(entry: Entry, hasSlots: boolean, now: number | undefined, at: number): Shape {
    const { job } = entry;
    const policy = job.operations[0]?.policy;
    const isFirstTry = !entry.allHolds && !entry.patient && entry.backlogs === 0;
    const known = (isFirstTry && policy && this.#known.get(policy)) || [];
    const { version } = this.plain;
    for (const each of known) {
      const fits = each.hasSlots === hasSlots && each.version === version && each.shape.now === now;
      if (fits && sameShape(each.job, job) && isAt(each.shape, at)) return each.shape;
    }
    const shape = this.#describe(entry, hasSlots, now, at, this.plain.rulesOf(entry));
    if (shape.rules && isFirstTry && policy) {
      this.#known.set(policy, [{ shape, job, hasSlots, version }, ...known.slice(0, SHAPES_PER_POLICY - 1)]);
    }
    return shape;
  }

  #describe(entry: Entry, hasSlots: boolean, now: number | undefined, at: number, rules: Shape['rules']): Shape {
    const { operations } = entry.job;
    const periods = operations.map(({ policy, chargedAt }) => policy.periodAt(chargedAt ?? at));
    const keys: string[] = [];
    pushKeys(keys, '', entry, periods);
    const description = describeJob(entry, periods, now, keys.length, hasSlots);
    const terms = rules ? [] : [''];
    const suffixes = rules?.map((rule, index) => {
      const [operation, period, own] = [operations[index] as Operation, periods[index] as Period, [] as string[]];
      pushOperationKeys(own, '', entry, { ...operation, tag: '', member: '' }, period);
      terms.push(...this.plain.termsOf(operation, rule, period, index === rules.length - 1));
      return own;
    });
    const width = rules?.reduce((sum, rule) => sum + rule.width, 0) ?? 0;
    const isSimplest = now === undefined && terms[0] === 'count' && terms[1] === '' && terms[2] === '1';
    return { periods, now, description, terms, rules, suffixes, width, isSimplest };
  }
}
