import type { Job, TallygateError } from '@tallygate/core';
import calculateSlot from 'cluster-key-slot';
import { tagOf } from '../batching/batch.js';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import { isFinal } from '../failures.js';
import { blindProxy, lacksForHolds, type Objection, otherPartitions, refusesWrites } from './objections.js';
import { Partitions } from './partitions.js';
import { PartitionsRecord } from './record.js';
import { findKind, findLacking, hashesLastBraces, type TopologyKind } from './survey.js';

/** A survey that is not answered is repeated after this long, and then ever more rarely. */
const FIRST_PATIENCE_MS: number = 1000;
const RETRY_AFTER_MS: number = 1000;
/** The record of partitions is lost with all else when a server restarts empty, so it is looked at again. */
const RECORD_EVERY_MS: number = 10_000;
/** A proxy may take the place of one server, and would send all the keys of a call to the backend of the first. */
const SURVEY_EVERY_MS: number = 60_000;

/** Which keys may share a call, and whether the server may be used at all. Both are learned from the server. */
export class Topology {
  /** Calls wait until it is. */
  known: boolean = false;
  /** Goes up whenever `slotOf` changes, which makes the calls that were gathered before unfit to send. */
  version: number = 0;
  lastError: unknown;
  readonly #context: Context;
  readonly #onKnown: () => void;
  readonly #partitions: Partitions | undefined;
  readonly #record: PartitionsRecord;
  #kind: TopologyKind;
  #kindIsSure: boolean = false;
  /** The server hashes a key's own tag and not its partition's. Keys keep their names, but only equal tags meet. */
  #ignoresPartitions: boolean = false;
  #objections: readonly Objection[] = [];
  #learnedAt: number = 0;
  #surveys: number = 0;
  #unanswered: number = 0;
  /** No survey is started before this, since one is under way. */
  #busyUntil: number = -Infinity;
  #reviewAt: number = Infinity;

  constructor(context: Context, onKnown: () => void) {
    this.#context = context;
    this.#onKnown = onKnown;
    this.#partitions = context.partitions ? new Partitions(context.partitions, context.head) : undefined;
    this.#record = new PartitionsRecord(context);
    this.#kind = context.client.isCluster ? 'cluster' : 'single';
  }

  get hasSlots(): boolean {
    return this.#kind !== 'single' || this.#partitions !== undefined;
  }

  get hasObjections(): boolean {
    return this.#objections.length > 0;
  }

  readonly slotOf = (tag: string): Slot => {
    if (this.#partitions) return this.#ignoresPartitions ? tag : this.#partitions.slotOf(tag);
    if (this.#kind === 'single') return 0;
    // How a proxy hashes is its own secret, so only equal tags are sure to meet.
    return this.#kind === 'cluster' || this.#kind === 'endpoint' ? calculateSlot(tag) : tag;
  };

  /** What the keys of a slot start with. */
  headOf(slot: Slot): string {
    const partitions = this.#partitions;
    if (!partitions) return this.#context.head;
    return partitions.headOf(typeof slot === 'string' ? partitions.slotOf(slot) : slot);
  }

  /** The slot of all the job's keys, or nothing if they span several. */
  slotOfJob(job: Job): Slot | undefined {
    if (!this.hasSlots) return 0;
    const tag = tagOf(job);
    const slot = this.slotOf(tag);
    for (const other of job.operations) if (other.tag !== tag && this.slotOf(other.tag) !== slot) return undefined;
    return !job.record || job.record.tag === tag || this.slotOf(job.record.tag) === slot ? slot : undefined;
  }

  objectionTo(job: Job): TallygateError | undefined {
    return this.#objections.find(({ covers }) => covers(job))?.error;
  }

  /** The cause of an objection may have been mended, so a job that comes after its time has the server asked again. */
  reconsider(job: Job, now: number): void {
    const objection = this.#objections.find(({ covers }) => covers(job));
    if (objection && now > this.#learnedAt + objection.standsMs) this.known = false;
  }

  /** A server said CROSSSLOT. */
  learnSlots(): void {
    if (this.#kind !== 'cluster') this.#setKind('endpoint');
  }

  /** Repeats the survey if that is due. Decisions go on meanwhile. */
  review(now: number): void {
    if (now >= this.#reviewAt) this.survey(now);
  }

  /** Asks the server, unless it is being asked. */
  survey(now: number): void {
    if (now < this.#busyUntil) return;
    this.#busyUntil = now + FIRST_PATIENCE_MS * 2 ** Math.min(this.#unanswered++, 5);
    this.#reviewAt = now + RETRY_AFTER_MS;
    const done = (): void => {
      this.#unanswered = 0;
      this.#busyUntil = -Infinity;
    };
    this.#ask().then(
      (objections) => {
        done();
        this.lastError = undefined;
        this.#reviewAt = this.#context.runtime.now() + (this.#partitions ? RECORD_EVERY_MS : SURVEY_EVERY_MS);
        this.#learn(objections);
      },
      (error: unknown) => {
        done();
        this.lastError = error;
        if (this.known || !isFinal(error)) return;
        // Whatever the server turns out to be, keys with one tag may be read together.
        if (!this.#kindIsSure && this.#kind === 'single') this.#setKind('proxy');
        this.#reviewAt = Infinity;
        this.#learn([refusesWrites(error)]);
      },
    );
  }

  async #ask(): Promise<Objection[]> {
    const context = this.#context;
    const first = this.#surveys++ === 0;
    const isSettled = this.#kindIsSure && this.hasSlots;
    const findings = Promise.all([
      findLacking(context, first),
      isSettled ? this.#kind : findKind(context, this.known || this.hasObjections),
      this.#partitions !== undefined && hashesLastBraces(context),
    ]);
    // A wrong number must stop reads too, though the server refuses the rest of the survey.
    findings.catch(() => undefined);
    const recorded = await this.#record.settle(async () => (await findings)[1]);
    if (recorded !== this.#record.own) return [otherPartitions(recorded, context.partitions)];
    const [lacking, kind, ignoresPartitions] = await findings;
    if (ignoresPartitions !== this.#ignoresPartitions) this.version++;
    this.#ignoresPartitions = ignoresPartitions;
    this.#setKind(kind);
    this.#kindIsSure = kind !== 'blind-proxy';
    if (kind === 'blind-proxy') return [blindProxy()];
    return lacking ? [lacksForHolds(lacking)] : [];
  }

  #setKind(kind: TopologyKind): void {
    if (kind !== this.#kind) this.version++;
    this.#kind = kind;
  }

  #learn(objections: readonly Objection[]): void {
    this.#objections = objections;
    this.#learnedAt = this.#context.runtime.now();
    this.known = true;
    this.#onKnown();
  }
}
