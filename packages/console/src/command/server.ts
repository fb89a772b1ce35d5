import { formatDuration, messageOf, quote, TallygateError } from '@tallygate/core';
import { type ConnectionOptions, unavailable, withoutCredentials } from '@tallygate/redis';
import { label } from './format.js';

export interface Target {
  readonly connection: ConnectionOptions;
  readonly prefix: string;
  readonly timeoutMs: number;
}

/** The single server, or one primary of a Cluster. */
export interface Server {
  /** `host:port`, safe to print. */
  readonly address: string;
  send<Reply>(...args: string[]): Promise<Reply>;
  serves(tag: string): boolean;
}

/** Whether an ACL, or a provider that disables commands, stood in the way. */
export function isForbidden(error: unknown): boolean {
  return /NOPERM|ACL failure|user executing the script|unknown (sub)?command|not allowed/i.test(messageOf(error));
}

/** Gives nothing for what the server does not allow. */
export function unlessForbidden<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return work.catch((error: unknown) => {
    if (isForbidden(error)) return undefined;
    throw error;
  });
}

function failure(what: string, error: unknown): TallygateError {
  if (error instanceof TallygateError) return error;
  const refusal = /^NOPERM .*|^ERR ACL failure.*?(?= script: \w{40}|$)/.exec(withoutCredentials(error))?.[0];
  if (!refusal) return unavailable(what, error);
  return unavailable(`${what}: ${quote(refusal)}; docs/support.md lists the permissions that it needs`);
}

/** Gives the client's promise a deadline, and its error a message that is safe to print. */
export async function guarded<Result>(what: string, timeoutMs: number, promise: Promise<unknown>): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(unavailable(`${what}: no answer within ${formatDuration(timeoutMs)}`)), timeoutMs);
  });
  try {
    return (await Promise.race([promise, late])) as Result;
  } catch (error) {
    throw failure(what, error);
  } finally {
    clearTimeout(timer);
  }
}

export function serverOf(
  name: string,
  timeoutMs: number,
  send: (args: string[]) => Promise<unknown>,
  serves: Server['serves'],
): Server {
  const address = label(name);
  return { address, serves, send: (...args) => guarded(`${args[0]} failed on ${address}`, timeoutMs, send(args)) };
}

/** A reply that lists names and values in turn. */
export function fieldsOf(reply: readonly unknown[]): Record<string, string | undefined> {
  return Object.fromEntries(reply.flatMap((name, index) => (index % 2 ? [] : [[name, String(reply[index + 1])]])));
}
