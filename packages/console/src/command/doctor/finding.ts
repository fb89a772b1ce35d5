import { messageOf, TallygateError } from '@tallygate/core';
import { isForbidden } from '../server.js';

/** `forbidden`: the server would not let the check be made, which says nothing about the answer. */
export type Status = 'ok' | 'warn' | 'fail' | 'forbidden';

export interface Finding {
  readonly status: Status;
  readonly detail: string;
  /** What to do about it. Only `ok` has none. */
  readonly advice?: string;
}

export const ok = (detail: string): Finding => ({ status: 'ok', detail });
export const warn = (detail: string, advice: string): Finding => ({ status: 'warn', detail, advice });
export const fail = (detail: string, advice: string): Finding => ({ status: 'fail', detail, advice });

/** The finding of a check that `needs` commands which the server refused. Any other error is passed on. */
export function forbidden(error: unknown, needs: string): Finding {
  if (error instanceof TallygateError && error.code === 'UNSUPPORTED_SERVER') {
    return { status: 'forbidden', detail: 'not checked: the limiter refuses this server', advice: 'Mend that first.' };
  }
  if (!isForbidden(error)) throw error;
  const command = /^(\w+) failed/.exec(messageOf(error))?.[1] ?? '';
  return {
    status: 'forbidden',
    detail: `not checked: the server forbids ${/^(EVAL|$)/.test(command) ? 'the script or a command in it' : command}`,
    advice: `Run doctor as a user with ${needs}, or look in your provider's console.`,
  };
}
