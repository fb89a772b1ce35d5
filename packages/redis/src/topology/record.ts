/** Each prefix has one number of partitions, or none, for good. A limiter with another would find no count. */
import { partitionsKey, receiptKey } from '@tallygate/core';
import calculateSlot from 'cluster-key-slot';
import type { Context } from '../context.js';
import { SURVEY, type TopologyKind } from './survey.js';

/** On record for a prefix that is used without partitions. */
export const NO_PARTITIONS: string = '';
/** So many hash tags lead to every node of a Cluster. */
const CLUSTER_ROUTES: number = 4096;
/** Behind one address, no two routes are known to lead to the same server, so each is searched. */
const BLIND_ROUTES: number = 32;

/** What is on record, after `proposal` has been recorded if nothing was. */
async function recorded(context: Context, proposal?: string): Promise<string | undefined> {
  const argument = JSON.stringify(['partitions', proposal ?? false]);
  const reply = await SURVEY.ask(context, [partitionsKey(context.head)], argument, false);
  return reply ? reply.slice(1) : undefined;
}

/** A hash tag for each server. */
function routesOf({ client }: Context, kind: TopologyKind): string[] {
  const length = kind === 'single' ? 1 : kind === 'cluster' ? CLUSTER_ROUTES : BLIND_ROUTES;
  const tags = Array.from({ length }, (_, index) => String(index));
  return kind === 'cluster' ? [...new Map(tags.map((tag) => [client.nodeOf(calculateSlot(tag)), tag])).values()] : tags;
}

async function hasUnpartitioned(context: Context, tag: string): Promise<boolean> {
  const key = receiptKey(context.head, tag, '');
  let cursor = '0';
  do {
    cursor = await SURVEY.ask(context, [key], JSON.stringify(['unpartitioned', cursor]), false);
    if (cursor === 'found') return true;
  } while (cursor !== '0');
  return false;
}

/** The record of one prefix. The first limiter to use the prefix writes it. */
export class PartitionsRecord {
  /** The record that this limiter can work with. */
  readonly own: string;
  readonly #context: Context;
  #wasOwn: boolean = false;
  /** It may outlast the survey that began it. */
  #search: Promise<boolean> | undefined;

  constructor(context: Context) {
    this.own = context.partitions?.toString() ?? NO_PARTITIONS;
    this.#context = context;
  }

  /** What is on record by now. */
  async settle(findKind: () => Promise<TopologyKind>): Promise<string> {
    const context = this.#context;
    if (context.isGuest) return (await recorded(context)) ?? this.own;
    const isSafe = this.own === NO_PARTITIONS || this.#wasOwn;
    const found =
      (await recorded(context, isSafe ? this.own : undefined)) ??
      (await recorded(context, (await this.#isInUse(await findKind())) ? NO_PARTITIONS : this.own));
    this.#wasOwn = found === this.own;
    return found ?? NO_PARTITIONS;
  }

  /** A prefix can have counts and no record: it was lost, or they are older than such records. */
  #isInUse(kind: TopologyKind): Promise<boolean> {
    this.#search ??= Promise.all(routesOf(this.#context, kind).map((tag) => hasUnpartitioned(this.#context, tag)))
      .then((found) => found.includes(true))
      .finally(() => {
        this.#search = undefined;
      });
    return this.#search;
  }
}
