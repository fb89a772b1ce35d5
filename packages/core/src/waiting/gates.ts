import { keyOf, type Operation, valueIdOf } from '../jobs/operation.js';
import type { Change } from '../local/changes.js';
import { Gate } from './gate.js';
import type { Turns } from './turns.js';

/** A stored value has a gate for as long as it holds a queue up. */
export class Gates {
  readonly #byId: Map<string, Gate> = new Map();
  readonly #turns: Turns;

  constructor(turns: Turns) {
    this.#turns = turns;
  }

  for(operation: Operation): Gate {
    const id = valueIdOf(operation);
    const gate =
      this.#byId.get(id) ??
      new Gate(id, operation, () => {
        this.#byId.delete(id);
        this.#turns.release(id);
      });
    this.#byId.set(id, gate);
    return gate;
  }

  /** A gate on one of `operations`, other than `own`, at which an earlier call waits. */
  ahead(operations: readonly Operation[], arrival: number, own: Gate | undefined): Gate | undefined {
    return operations
      .map((each) => this.#byId.get(valueIdOf(each)))
      .find((gate) => gate !== own && gate?.hasOlderThan(arrival));
  }

  wake({ ids, keys }: Change): void {
    const gates = ids ? ids.map((id) => this.#byId.get(id)) : [...this.#byId.values()];
    for (const gate of gates) if (gate && (keys?.has(keyOf(gate.operation)) ?? true)) gate.wake();
  }
}
