import type { Call } from '../batching/call.js';
import type { Context } from '../context.js';
import { isFinal, pauseAfter } from '../failures.js';
import { isScriptMissing } from '../script.js';
import type { Reply } from '../wire/decode.js';
import { BATCH, parseReply } from './batch-script.js';
import type { ServerClock } from './clock.js';

export interface SenderOwner {
  /** The server ran an attempt at `time` by its clock, whether or not it applied it or anyone still waits for it. */
  heard(call: Call, time: number, sentAt: number, now: number): void;
  answered(call: Call, reply: Reply, now: number): void;
  /** An attempt failed. Unless that is `final`, there will be another. */
  failed(call: Call, error: unknown, final: boolean): void;
  /** Follows each of the above. */
  attemptEnded(now: number): void;
}

/** Sends a call, and sends it again while that is safe and useful. */
export class Sender {
  readonly #context: Context;
  readonly #clock: ServerClock;
  readonly #owner: SenderOwner;

  constructor(context: Context, clock: ServerClock, owner: SenderOwner) {
    this.#context = context;
    this.#clock = clock;
    this.#owner = owner;
  }

  send(call: Call, sentAt: number, load: boolean = false): void {
    if (!call.sendable) return;
    const { client } = this.#context;
    call.socket = client.socketOf?.(call.slot);
    const args = call.attempt(this.#clock, sentAt, client.socketOf !== undefined && !call.socket);
    BATCH.run(client, call.keys, args, load).then(
      (reply) => this.#ended(call, sentAt, load, parseReply(reply), 'ERR the script did not finish'),
      (error: unknown) => {
        if (!load && call.open && isScriptMissing(error)) this.send(call, sentAt, true);
        else this.#ended(call, sentAt, load, undefined, error ?? 'the client failed without a reason');
      },
    );
  }

  /** One attempt has ended, with `error` if it has no reply. */
  #ended(call: Call, sentAt: number, reloaded: boolean, reply: Reply | undefined, error: unknown): void {
    const { runtime, events } = this.#context;
    const now = runtime.now();
    if (events.listeners.call.length > 0) events.emit('call', { size: call.size, durationMs: now - sentAt, reloaded });
    if (reply) this.#replied(call, reply, sentAt, now);
    else this.#failed(call, error);
    this.#owner.attemptEnded(now);
  }

  #replied(call: Call, reply: Reply, sentAt: number, now: number): void {
    const applied = reply.length > 1;
    // A saved reply carries the time of an earlier attempt.
    this.#owner.heard(call, reply[0], applied ? (call.firstSentAt as number) : sentAt, now);
    if (!call.open) return;
    const inTime = now < call.deadline - call.slackMs;
    if (applied && !(inTime && this.#hasStrayCopy(call, reply))) this.#owner.answered(call, reply, now);
    else if (inTime) this.send(call, now);
  }

  /**
   * A refusal leaves no receipt. If the client has sent the call twice, the other copy could still arrive and find room,
   * so the call is made once more, for a receipt.
   */
  #hasStrayCopy(call: Call, reply: Reply): boolean {
    return reply[1] === 0 && call.writes && this.#context.client.socketOf?.(call.slot) !== call.socket;
  }

  #failed(call: Call, error: unknown): void {
    const { runtime } = this.#context;
    const final = isFinal(error);
    call.lastError = error;
    this.#owner.failed(call, error, final);
    if (final || !call.open) return;
    runtime.after(pauseAfter(++call.failures), () => this.send(call, runtime.now())).unref();
  }
}
