import { floodError, isUnavailable, messageOf, quote, redact, TallygateError } from '@tallygate/core';

const QUEUE_FULL: RegExp = /The queue is full/;

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/\bOOM\b/, 'Redis is out of memory (OOM): raise maxmemory or free some'],
  [/\bREADONLY\b/, 'Redis is a read-only replica (READONLY): connect to the primary'],
  [/\bLOADING\b/, 'Redis is still loading its data (LOADING)'],
  [
    /\bNOPERM\b|ACL failure|user executing the script/,
    'the Redis user lacks a permission (NOPERM): see the ACL in docs/redis.md',
  ],
  [/\b(WRONGPASS|NOAUTH)\b/, 'Redis wants another user or password: check the credentials'],
  [/\bBUSY\b/, 'Redis is held by a long script (BUSY): end it with SCRIPT KILL'],
  [/\bTRYAGAIN\b/, 'the Cluster is still moving this slot (TRYAGAIN)'],
  [/The client is closed|Connection is closed/, 'the client that was given is not connected: call its connect()'],
  [/Too many Cluster redirections/, 'no node of the Cluster answers for this slot: check that its shards are up'],
  [/\bMOVED\b/, 'Redis is a Cluster: give its URL or a Cluster client'],
  [QUEUE_FULL, 'the app has filled its client: raise commandsQueueMaxLength, or give the limiter a URL'],
  [/unknown (redis )?command/i, 'Redis lacks a command that the limiter needs: see docs/redis.md'],
];

/** Redis 6.2 gives no code to a command that it refuses inside a script. */
const FINAL: RegExp =
  /\b(ERR|OOM|READONLY|NOPERM|WRONGPASS|NOAUTH|MISCONF|NOREPLICAS|CROSSSLOT|WRONGTYPE)\b|^@user_script:/;

/** Whether Redis itself turned the call down, so that sending it again would not help. */
export function isFinal(error: unknown): boolean {
  return FINAL.test(messageOf(error));
}

export function isReadOnly(error: unknown): boolean {
  return /\bREADONLY\b/.test(messageOf(error));
}

export function isCrossSlot(error: unknown): boolean {
  return /\bCROSSSLOT\b/.test(messageOf(error));
}

/** Whether node-redis had no room for the command, and so never sent it. */
export function isQueueFull(error: unknown): boolean {
  return QUEUE_FULL.test(messageOf(error));
}

/** Whether the call's slot is half moved to another node. */
export function isMoving(error: unknown): boolean {
  return /\bTRYAGAIN\b/.test(messageOf(error));
}

/** Redis and its clients repeat URLs, the arguments of a command and the name of a user whom they refuse. */
export function withoutCredentials(error: unknown): string {
  return redact(messageOf(error))
    .replace(/(with args beginning with).*/g, '$1')
    .replace(/\bUser \S+ has/, 'this user has');
}

/** The client's error is quoted, not attached: it may carry the command that failed, and AUTH holds a password. */
export function unavailable(summary: string, cause?: unknown): TallygateError {
  if (cause === undefined) return new TallygateError('STORE_UNAVAILABLE', summary);
  const text = withoutCredentials(cause);
  const advice = ADVICE.find(([pattern]) => pattern.test(text))?.[1];
  return new TallygateError(
    'STORE_UNAVAILABLE',
    `${summary}: ${advice ? `${advice}; ` : ''}${quote(text.slice(0, 300))}`,
  );
}

export function refused(cause: unknown): TallygateError {
  return unavailable('Redis refused the call', cause);
}

const LONGEST_PAUSE_MS: number = 100;

/** How long to wait before a call that failed is sent again. */
export function pauseAfter(failures: number): number {
  return Math.min(2 ** failures, LONGEST_PAUSE_MS);
}

const shed: WeakSet<object> = new WeakSet();

export function wasShed(error: unknown): boolean {
  return shed.has(error as object);
}

const unapplied: WeakSet<object> = new WeakSet();

export function markUnapplied(error: TallygateError): void {
  unapplied.add(error);
}

/** Whether a call that failed so may have been applied all the same. */
export function isUnheard(error: unknown): boolean {
  return isUnavailable(error) && !wasShed(error) && !unapplied.has(error as object);
}

/** The errors of calls that are shed. Each is made once, since a stack trace costs more than a decision. */
export class Overload {
  readonly #errors: TallygateError[] = [];

  /** A call that `wasSent` ran out of time in the crowd, and may have been applied. */
  errorFor(flood: boolean, wasSent: boolean = false): TallygateError {
    const index = Number(flood) + 2 * Number(wasSent);
    const known = this.#errors[index];
    if (known) return known;
    const error = flood
      ? floodError('one key has more calls waiting than Redis can answer within the timeout')
      : unavailable('more calls are waiting than Redis can answer within the timeout');
    if (!wasSent) shed.add(error);
    this.#errors[index] = error;
    return error;
  }
}

export function corrupt(what: string, text: string | undefined): TallygateError {
  const held =
    text === undefined ? 'is of the wrong Redis type' : `holds ${quote(text)}, which Tallygate did not write`;
  return new TallygateError('CORRUPT_VALUE', `${what} ${held}: look at it, then reset it`);
}
