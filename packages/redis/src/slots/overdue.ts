/** Whoever meets an overdue intent finishes its attempt, so the death of a process needs no retry and no worker. */
import { type Job, sleep } from '@tallygate/core';
import type { Entry } from '../batching/batch.js';
import { ownersOf } from '../batching/batch.js';
import type { Slots } from './steps.js';
import { conclude } from './verdict.js';

/** How long a job pauses for a decision that is still in time. */
const PAUSE_MS: number = 10;

interface Finishing {
  readonly ended: Promise<boolean>;
  /** After this, no job waits for it. Its other slots may be down, and that must not stop this one. */
  readonly waitedUntil: number;
}

export class Overdue {
  readonly #slots: Slots;
  readonly #underWay: Map<string, Finishing> = new Map();

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  /** Resolves when the entry is to be sent again. `intents` are the overdue members that it has met, if any. */
  async clearWay(entry: Entry, intents: readonly string[], deadline: number): Promise<void> {
    const { finisher, context } = this.#slots;
    if (intents.length === 0) return sleep(context.runtime, PAUSE_MS);
    const all = intents.map((member) => this.#finish(member, entry.job));
    const waitedUntil = Math.min(
      (context.runtime.now() + deadline) / 2,
      Math.max(...all.map((each) => each.waitedUntil)),
    );
    const ended = await finisher.until(Promise.all(all.map((each) => each.ended)), waitedUntil);
    entry.patient = !ended?.every(Boolean);
  }

  #finish(member: string, job: Job): Finishing {
    const { context } = this.#slots;
    const [intent = '', decider = ''] = member.slice(1).split('/');
    const id = `${intent} ${ownersOf(job)}`;
    const known = this.#underWay.get(id);
    if (known) return known;
    const { operations, record, now } = job;
    const drop: Job = { verb: 'drop', operations, record, now, step: { intent, decider } };
    const ended = conclude(intent, decider, [drop], now, this.#slots).then(
      () => true,
      () => false,
    );
    ended.then(() => this.#underWay.delete(id));
    const finishing = { ended, waitedUntil: context.runtime.now() + context.timeoutMs / 2 };
    this.#underWay.set(id, finishing);
    return finishing;
  }
}
