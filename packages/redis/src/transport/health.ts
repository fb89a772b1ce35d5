import type { TallygateError } from '@tallygate/core';
import type { Context } from '../context.js';

const OVERLOAD_WARNING_EVERY_MS: number = 60_000;

/** Whether one server is answering, and the warnings when it is not. */
export class Health {
  /** The server is taken to be down: calls fail at once, until a probe is answered. */
  down: boolean = false;
  lastError: unknown;
  readonly #context: Context;
  #heardAt: number = -Infinity;
  /** When a call first timed out, with nothing heard since. */
  #silentSince: number = Infinity;
  #warnedOfOutage: boolean = false;
  #warnedOfOverloadAt: number = -Infinity;

  constructor(context: Context) {
    this.#context = context;
  }

  get silent(): boolean {
    return this.#silentSince < Infinity;
  }

  quietForMs(now: number): number {
    return now - this.#heardAt;
  }

  /** A server that has answered lately is busy, not down, whatever became of one call. */
  isAnswering(now: number): boolean {
    return this.quietForMs(now) < this.#context.timeoutMs / 2;
  }

  heard(now: number): void {
    this.#heardAt = now;
    this.#silentSince = Infinity;
    this.down = false;
    this.lastError = undefined;
  }

  /** A full server still answers reads, so only a write ends an outage. */
  wrote(): void {
    this.#warnedOfOutage = false;
  }

  timedOut(deadline: number, now: number): void {
    // One timeout may be a hiccup. A second whole one, begun after the first had ended, is an outage.
    if (deadline - this.#context.timeoutMs >= this.#silentSince) this.down = true;
    this.#silentSince = Math.min(this.#silentSince, now);
  }

  warnOfOutage({ message }: TallygateError): void {
    if (!this.#warnedOfOutage) this.#context.events.warn({ code: 'STORE_OUTAGE', message });
    this.#warnedOfOutage = true;
  }

  warnOfOverload({ message }: Error, now: number): void {
    if (now - this.#warnedOfOverloadAt < OVERLOAD_WARNING_EVERY_MS) return;
    this.#warnedOfOverloadAt = now;
    this.#context.events.warn({ code: 'STORE_OVERLOADED', message });
  }
}
