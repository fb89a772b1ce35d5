import type { Process } from '../world/process';
import { NOTHING, show } from './accounts';
import { Deal } from './deal';
import type { Step } from './step';

/**
 * Reserves under one idempotency key, as often as a client retries, on accounts with a short hold. Each retry replays
 * the reservation or, after a lapse, makes another. One of them at most can be settled.
 */
export class Checkout extends Deal {
  reserve(process: Process) {
    return this.ask(process, `reserve (${show(this.amounts)}) under its key`, (limiter) =>
      limiter.reserve(this.entries(limiter), { idempotencyKey: this.name }),
    );
  }

  settle(process: Process, { result }: Step) {
    return this.ask(process, 'settle', (limiter) => limiter.settle(result.reservationId));
  }

  outcomes() {
    const settles = this.stepsOf('settle');
    if (settles.some((step) => step.was('settled') || step.result?.closedBy === 'settle')) return [this.amounts];
    return settles.some((step) => step.isUnheard) ? [NOTHING, this.amounts] : [NOTHING];
  }

  audit() {
    const settled = this.steps.filter((step) => step.was('settled'));
    this.ensure(settled.length <= 1, 'is settled twice');
    const later = this.stepsOf('reserve').filter((step) => step.startedAt > settled[0]?.endedAt);
    this.ensure(!later.some((step) => step.was('allowed', 'refused')), 'is decided again after it was settled');
  }
}
