import { Cache } from '../base/cache.js';
import { invalid, messageOf, quote, type TallygateError, type Warning } from '../base/errors.js';
import { isPending } from '../base/eventually.js';
import { redact } from '../base/privacy.js';
import type { Key } from '../input/key.js';
import { oneOf } from '../input/values.js';
import type { Decision } from '../jobs/decision.js';
import type { WaitEvent } from '../waiting/wait.js';
import type { Watcher } from './watcher.js';

/** One call of a counter's own methods. */
export interface CounterEvent {
  name: string;
  method: 'add' | 'get' | 'read' | 'set' | 'transfer' | 'reset';
  status: 'ok' | 'clamped' | 'replayed' | 'exhausted' | 'missing' | 'exists' | 'error';
}

/** One call of the script in Redis. */
export interface CallEvent {
  /** How many decisions and other requests it carried. */
  size: number;
  /** From sending it to its reply or error. */
  durationMs: number;
  /** Redis had forgotten the script, so its source was sent too. */
  reloaded: boolean;
}

/** What a decision was asked. */
export interface DecisionRequest {
  /** One entry for each limit and counter, in the order given. */
  limits: { name: string; key: Key; cost: number }[];
  /** Why the store did not decide, when the decision is degraded. */
  error?: TallygateError;
}

/** A mark that a key's usage has reached. */
export interface ThresholdEvent {
  name: string;
  key: Key;
  /** As it was given in `notifyAt`. */
  mark: string | number;
  /** Settled usage, with the charge that reached the mark. */
  used: number;
  /** With any grant. */
  limit: number;
}

/** The events of a limiter, with the arguments that their listeners get. */
export interface LimiterEvents {
  /** Every `consume` and `reserve`, in middleware too. */
  decision: [decision: Decision, request: DecisionRequest];
  /** Settled usage has reached a mark of `notifyAt`. One process hears of it, once for each key and window. */
  threshold: [event: ThresholdEvent];
  /** The store failed a request. `limits` names the limits of a failed decision, and is empty for other requests. */
  storeError: [error: TallygateError, limits: string[]];
  /** With no listener, a warning goes to `process.emitWarning`. */
  warning: [warning: Warning];
  /** Every call of a counter's own methods. */
  counter: [event: CounterEvent];
  /** Every call of the script in Redis. */
  call: [event: CallEvent];
  /** The end of every call that was allowed to wait, whether or not it had to. */
  wait: [event: WaitEvent];
}

export type EventName = keyof LimiterEvents;
export type Listener<Name extends EventName> = (...args: LimiterEvents[Name]) => unknown;

/** Unlike an EventEmitter, it keeps a listener's fault away from the request and from the other listeners. */
export class Events {
  readonly listeners: { [Name in EventName]: Listener<Name>[] } = {
    decision: [],
    threshold: [],
    storeError: [],
    warning: [],
    counter: [],
    call: [],
    wait: [],
  };
  readonly watchers: Set<Watcher> = new Set();
  readonly #warned: Cache<true> = new Cache(100);

  /** Whether the end of a request may call a listener. */
  get areRequestsHeard(): boolean {
    const { decision, counter, storeError } = this.listeners;
    return decision.length + counter.length + storeError.length > 0;
  }

  on<Name extends EventName>(event: Name, listener: Listener<Name>): void {
    if (typeof listener !== 'function') throw invalid('listener', listener, 'is not valid: give a function');
    this.#listenersOf(event).push(listener);
  }

  off<Name extends EventName>(event: Name, listener: Listener<Name>): void {
    const listeners = this.#listenersOf(event);
    if (listeners.includes(listener)) listeners.splice(listeners.lastIndexOf(listener), 1);
  }

  emit<Name extends EventName>(event: Name, ...args: LimiterEvents[Name]): void {
    const failed = (error: unknown): void =>
      this.warnOnce(
        { code: 'CALLBACK_FAILED', message: `a ${event} listener threw ${quote(messageOf(error))}` },
        event,
      );
    for (const listener of [...this.listeners[event]]) {
      try {
        const result = listener(...args);
        if (isPending(result)) result.then(undefined, failed);
      } catch (error) {
        failed(error);
      }
    }
  }

  warn({ code, message }: Warning, source?: EventName): void {
    const warning = { code, message: redact(message) };
    if (this.listeners.warning.length > 0 && source !== 'warning') this.emit('warning', warning);
    else process.emitWarning(warning.message, { type: 'TallygateWarning', code });
  }

  warnOnce(warning: Warning, source?: EventName): void {
    if (this.#warned.has(warning.message)) return;
    this.#warned.keep(warning.message, true);
    this.warn(warning, source);
  }

  #listenersOf<Name extends EventName>(event: Name): Listener<Name>[] {
    return this.listeners[oneOf('event', event, Object.keys(this.listeners) as Name[])];
  }
}
