/** Jobs that wait for a vendor's rate and slots, and pay for themselves from an account of their tenant's. */
import { type Amounts, NOTHING, PLENTY, show } from '../ledger/accounts';
import { Deal } from '../ledger/deal';
import type { Workload } from '../simulate';
import { SECOND } from '../world/clock';
import type { Process } from '../world/process';
import { ensure } from '../world/violation';
import { costsFor } from './callers';

const RATE = { name: 'rate', key: 'vendor', limit: 3, window: SECOND };
const SLOTS = { name: 'slots', key: 'vendor', algorithm: 'concurrency', limit: 2, hold: 3 * SECOND };
/** It is in the slot of the rate, so its `resetAfterMs` tells when Redis admitted a job, however late that was heard. */
const CLOCK = { name: 'clock', key: 'vendor', limit: Infinity, window: 'month' };
/** How many unheard attempts a process may have had no time to take back when it died. */
const MOST_UNHEARD = 5;

/** What the vendor sees. */
class Vendor {
  readonly #admittedAt: number[] = [];
  readonly #open = new Set<{ process: Process }>();

  async serve(process: Process, { limits }, durationMs: number) {
    const at = -limits.find(({ name }) => name === CLOCK.name).resetAfterMs;
    const times = this.#admittedAt;
    times.push(at);
    times.sort((a, b) => a - b);
    const spans = times.slice(RATE.limit).map((time, index) => time - times[index]);
    ensure(Math.min(...spans) >= RATE.window, `${RATE.limit + 1} jobs start within ${Math.min(...spans)} ms`);

    const call = { process };
    // A process that is cut off from Redis cannot keep its slot.
    const open = [...this.#open.add(call)].filter((each) => each.process.isRunning && !each.process.wasTroubled);
    ensure(open.length <= SLOTS.limit, `${open.length} jobs run at once`);
    await process.sleep(durationMs);
    this.#open.delete(call);
  }
}

class Waiter extends Deal {
  #starts = 0;

  async run(process: Process, vendor: Vendor, options: { maxWait: number; priority: number }) {
    const { random, clock } = this.ledger.world;
    const work = (decision) => {
      this.ensure(++this.#starts === 1, 'is run twice');
      return vendor.serve(process, decision, random.between(0, 300));
    };
    const step = await this.ask(process, `run (${show(this.amounts)}) ${JSON.stringify(options)}`, (limiter) =>
      limiter.run([...this.entries(limiter), RATE, SLOTS, CLOCK], work, options).catch((error) => {
        // The vendor's limits may well be spent, which the ledger does not know.
        if (error.decision?.reason !== 'exhausted') throw error;
        return { status: 'closed' };
      }),
    );
    if (step.was('died')) return;
    this.ensure(this.#starts === Number(step.was('done')), `ends as ${step.told} after ${this.#starts} starts`);
    this.ensure(step.was('done') || options.maxWait < Infinity, 'is lost');
    this.ensure(!step.was('failed') || clock.now - step.startedAt >= options.maxWait - 1, 'fails with time left');
  }

  outcomes(): Amounts[] {
    const [{ process }] = this.steps;
    const unheard = !process.wasKilled ? 0 : process.wasTroubled ? MOST_UNHEARD : 1;
    return Array.from({ length: unheard + 1 }, (_, extra) => {
      const times = this.#starts + extra;
      return times === 0 ? NOTHING : new Map([...this.amounts].map(([account, cost]) => [account, times * cost]));
    });
  }

  audit() {}
}

export const waiters: Workload = (ledger, world) => {
  const { random } = world;
  const tenants = ['ann', 'bob'].map((key) => ledger.limit({ name: 'plan', limit: PLENTY, window: 'month' }, key));
  const vendor = new Vendor();
  async function job() {
    await world.clock.sleep(random.between(0, random.pick([0, 2 * SECOND])));
    const options = { maxWait: random.pick([Infinity, Infinity, 2 * SECOND]), priority: random.integer(0, 1) };
    await new Waiter(ledger, costsFor(world, [random.pick(tenants)])).run(await world.anyProcess(), vendor, options);
  }
  return () => Promise.all(Array.from({ length: 8 }, job));
};
// They poll through every outage.
waiters.weight = 4;
