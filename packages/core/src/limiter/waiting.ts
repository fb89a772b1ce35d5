import type { Eventually } from '../base/eventually.js';
import type { Operation } from '../jobs/operation.js';
import type { Wait, WaitEvent } from '../waiting/wait.js';
import type { Call } from '../waiting/waiter.js';
import { WaitingRoom } from '../waiting/waiting-room.js';
import { Charge } from './charge.js';
import type { Request } from './plan.js';
import type { Stores } from './stores.js';

/** Makes a decision and tells no listener. */
type Attempt = (operations: readonly Operation[], request: Request) => Eventually<Charge>;

/** Makes the decisions that may wait: several attempts each, and one set of events. */
export class Waiting {
  readonly #stores: Stores;
  readonly #attempt: Attempt;
  readonly #room: WaitingRoom;

  constructor(stores: Stores, attempt: Attempt) {
    this.#stores = stores;
    this.#attempt = attempt;
    this.#room = new WaitingRoom(stores.local);
  }

  async decide(operations: readonly Operation[], request: Request, wait: Wait): Promise<Charge> {
    const { events } = this.#stores;
    const startedAt = performance.now();
    let status: WaitEvent['status'] = 'error';
    try {
      const charge = await this.#room.enter(this.#callOf(operations, request), wait);
      status = charge.decision.allowed ? 'allowed' : 'refused';
      events.emit('decision', charge.decision, charge.request);
      return charge;
    } catch (error) {
      if (wait.signal?.aborted) status = 'aborted';
      throw error;
    } finally {
      if (wait.maxWaitMs > 0 && events.listeners.wait.length > 0) {
        const limits = operations.map(({ policy }) => policy.name);
        events.emit('wait', { limits, durationMs: performance.now() - startedAt, status });
      }
    }
  }

  close(): void {
    this.#room.close();
  }

  #callOf(operations: readonly Operation[], request: Request): Call<Charge> {
    return {
      operations,
      isKeyed: request.idempotencyKey !== undefined,
      attempt: (fresh) => this.#attempt(operations, { ...request, fresh }),
      peek: () => this.#attempt(operations, { ...request, mode: 'peek' }),
      refuse: (outcome, error) =>
        new Charge(this.#stores, { verb: 'charge', operations, now: undefined }, outcome, error),
    };
  }
}
