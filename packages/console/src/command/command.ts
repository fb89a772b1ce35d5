import { TallygateError } from '@tallygate/core';

/** `negative` is an answer, as with grep: nothing was found, or a check failed. */
export const EXIT = { ok: 0, negative: 1, usage: 2, redis: 3 } as const;

/** What a command found, for people and for `--json`. */
export interface Report {
  readonly exitCode: number;
  readonly lines: readonly string[];
  readonly data?: object;
  /** The command has written its own output, so the lines go to standard error. */
  readonly isAside?: true;
}

export function misuse(message: string): TallygateError {
  return new TallygateError('INVALID_OPTION', message);
}
