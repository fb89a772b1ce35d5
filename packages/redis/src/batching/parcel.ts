import type { Job } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import { type Batch, tagOf } from './batch.js';

/** A busy server's jobs are gathered apart by lane. A `flood` call has the jobs of one key. */
export type Lane = 'finishing' | 'ordinary' | 'flood';

/** A batch, and what its jobs have in common. */
export interface Parcel {
  readonly id: Slot;
  readonly slot: Slot;
  readonly lane: Lane;
  /** Of the topology by which it was gathered. */
  readonly version: number;
  readonly batch: Batch;
  load: number;
  /** It has finishing work in it, so it goes first and is never shed. */
  finishing: boolean;
}

/** A key with more jobs waiting than this is flooded, and the rest of its jobs wait apart. */
export const JOBS_PER_KEY: number = 32;

/** What a flood is told by. It takes in every key, or one user's flood would be that of all who share a second limit. */
export function ownersOf(job: Job): string {
  const first = tagOf(job);
  let owners = first;
  for (const { tag, member } of job.operations) if (tag !== first || member) owners += ` ${tag}${member}`;
  return owners;
}
