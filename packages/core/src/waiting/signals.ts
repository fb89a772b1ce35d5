/** Many calls often share one signal, and Node warns of a leak at its eleventh listener, so each signal gets one. */
export class Signals<Call> {
  readonly #calls: Map<AbortSignal, Set<Call>> = new Map();
  readonly #listener: (event: { readonly target: unknown }) => void;

  constructor(abort: (call: Call, reason: unknown) => void) {
    this.#listener = ({ target }) => {
      const signal = target as AbortSignal;
      for (const call of this.#calls.get(signal) ?? []) abort(call, signal.reason);
    };
  }

  add(signal: AbortSignal, call: Call): void {
    const calls = this.#calls.get(signal) ?? new Set();
    if (calls.size === 0) signal.addEventListener('abort', this.#listener);
    this.#calls.set(signal, calls.add(call));
  }

  delete(signal: AbortSignal, call: Call): void {
    const calls = this.#calls.get(signal);
    if (!calls?.delete(call) || calls.size > 0) return;
    this.#calls.delete(signal);
    signal.removeEventListener('abort', this.#listener);
  }
}
