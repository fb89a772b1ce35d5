import type { Timer } from '@tallygate/core';
import { receiptKey } from '@tallygate/core';
import type { Slot } from '../clients/adapter.js';
import type { Context } from '../context.js';
import { isFinal } from '../failures.js';
import type { Flow } from '../flow/flow.js';
import type { Topology } from '../topology/topology.js';
import { PROBE_ARGUMENTS } from '../wire/encode.js';
import { BATCH, parseReply } from './batch-script.js';
import type { ServerClock } from './clock.js';
import type { Health } from './health.js';

export interface ProbeOwner {
  readonly clock: ServerClock;
  heard(time: number, sentAt: number, now: number): void;
  /** Redis itself turned the probe down. */
  refused(error: unknown): void;
  ended(now: number): void;
}

const TICK_MS: number = 50;
const UNANSWERED_AFTER_MS: number = 500;
const LONGEST_WAIT_MS: number = 30_000;
const REDISCOVER_EVERY_MS: number = 1000;
const RECONNECT_WITHIN_MS: number = 5000;

/** Sends empty batches to a server, to learn its time or to see it come back, without filling the client's queue. */
export class Probe {
  /** Names a key that the server holds. */
  route: { readonly head: string; readonly tag: string; readonly slot: Slot };
  readonly #context: Context;
  readonly #topology: Topology;
  readonly #health: Health;
  readonly #flow: Flow;
  readonly #owner: ProbeOwner;
  #timer: Timer | undefined;
  #first: boolean = true;
  /** Probes sent since one last came back. Some clients forget a command without ever failing it. */
  #unanswered: number = 0;
  #sentAt: number = 0;
  #rediscoverAt: number = 0;
  #reconnectAt: number | undefined;
  #reconnects: number = 0;

  constructor(context: Context, topology: Topology, health: Health, flow: Flow, owner: ProbeOwner) {
    this.route = { head: context.head, tag: '~', slot: 0 };
    this.#context = context;
    this.#topology = topology;
    this.#health = health;
    this.#flow = flow;
    this.#owner = owner;
  }

  /** It goes on for as long as calls wait or the server is silent. */
  start(): void {
    if (this.#timer && this.#topology.known && (!this.#health.silent || this.#reconnectAt !== undefined)) return;
    if (!this.#timer) this.#rediscoverAt = this.#context.runtime.now() + REDISCOVER_EVERY_MS;
    this.#tick();
  }

  /** Sends the first probe ahead of any call. */
  prepare(): void {
    if (this.#first) this.#send(receiptKey(this.route.head, this.route.tag, 'probe'), this.#context.runtime.now());
  }

  stop(): void {
    this.#timer?.close();
    this.#timer = undefined;
  }

  #tick(): void {
    const { runtime, timeoutMs, client } = this.#context;
    const now = runtime.now();
    const { silent } = this.#health;
    this.stop();
    if (!silent) this.#reconnectAt = undefined;
    if (!silent && this.#flow.backlog.load === 0) return;
    this.#timer = runtime.after(Math.min(TICK_MS, timeoutMs / 8), () => this.#tick());
    this.#timer.unref();
    if (!this.#topology.known) this.#topology.survey(now);
    // Calls for a moving slot may have taken all the room, and only an answer that overtakes them shows it.
    const blocked = this.#topology.hasSlots && this.#health.quietForMs(now) >= TICK_MS + this.#flow.pace.quickestMs;
    if (!silent && !blocked && this.#owner.clock.known) return;

    const key = receiptKey(this.route.head, this.route.tag, 'probe');
    if (now >= this.#rediscoverAt) {
      this.#rediscoverAt = now + REDISCOVER_EVERY_MS;
      client.rediscover?.(key);
    }
    if (silent) this.#replaceIfDue(now);
    // Each probe that hangs doubles the wait for the next.
    const patience = Math.min(UNANSWERED_AFTER_MS * 2 ** (this.#unanswered - 1), LONGEST_WAIT_MS);
    if (this.#unanswered === 0 || now - this.#sentAt >= patience) this.#send(key, now);
  }

  /** A peer that vanished without closing the connection never answers on it again. */
  #replaceIfDue(now: number): void {
    const { client, timeoutMs } = this.#context;
    if (this.#reconnectAt === undefined) this.#reconnects = 0;
    else if (now < this.#reconnectAt) return;
    else if (this.#unanswered > 0) client.reconnect?.(this.route.slot);
    const waitMs = Math.max(timeoutMs / 4, 2 * this.#flow.pace.quickestMs) * 2 ** this.#reconnects++;
    this.#reconnectAt = now + Math.min(waitMs, RECONNECT_WITHIN_MS);
  }

  #send(key: string, sentAt: number): void {
    const done = (text: string | undefined, error?: unknown): void => {
      const now = this.#context.runtime.now();
      const reply = parseReply(text?.split(','));
      this.#unanswered = 0;
      if (reply) this.#owner.heard(reply[0], sentAt, now);
      else this.#health.lastError = error;
      if (isFinal(error)) this.#owner.refused(error);
      this.#owner.ended(now);
    };
    this.#unanswered++;
    this.#sentAt = sentAt;
    BATCH.ask(this.#context, [key], PROBE_ARGUMENTS, this.#first).then(done, (error: unknown) =>
      done(undefined, error),
    );
    this.#first = false;
  }
}
