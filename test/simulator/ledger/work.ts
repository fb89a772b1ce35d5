import type { Process } from '../world/process';
import { NOTHING, show } from './accounts';
import { Deal } from './deal';

/** `limiter.run`, on accounts with a hold that it must renew for as long as the work lasts. */
abstract class Work extends Deal {
  protected phase: 'asking' | 'working' | 'finished' = 'asking';

  run(process: Process, durationMs: number, options: object = { maxWait: 0 }) {
    const work = async (decision) => {
      this.phase = 'working';
      this.ledger.checkNothingIsOver();
      await process.sleep(durationMs);
      this.phase = 'finished';
      await this.finish(process, decision);
    };
    return this.ask(process, `run (${show(this.amounts)}) for ${Math.round(durationMs)} ms`, (limiter) =>
      limiter.run(this.entries(limiter), work, options),
    );
  }

  protected async finish(_process: Process, _decision) {}

  audit() {}
}

/** Work that takes concurrency slots, whose hold outlasts the run. They are free again unless its process dies. */
export class Task extends Work {
  outcomes() {
    if (this.phase === 'working') return [this.amounts];
    const [run] = this.steps;
    const mayHold = run.isInDoubt || (this.phase === 'finished' && run.process.wasKilled);
    return mayHold ? [NOTHING, this.amounts] : [NOTHING];
  }
}

/** Work whose estimate stands when it ends, on accounts with a short hold and `settleWithin`. */
export class Job extends Work {
  outcomes() {
    const [run, settle] = this.steps;
    if (this.phase !== 'finished') return [NOTHING];
    const isSure = settle?.was('settled') || !(run.isInDoubt || run.process.wasKilled);
    return isSure ? [this.amounts] : [NOTHING, this.amounts];
  }
}

/** A job that settles for itself, and so learns whether its hold was kept alive. */
export class SettlingJob extends Job {
  protected async finish(process: Process, { reservationId }) {
    const settle = await this.ask(process, 'settle', (limiter) => limiter.settle(reservationId));
    const hasLapsed = settle.was('closed') || settle.result?.late;
    this.ensure(!hasLapsed || process.wasTroubled, 'lapses though no renewal failed');
  }
}
