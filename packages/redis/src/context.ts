import type { Events, Runtime } from '@tallygate/core';
import type { ClientAdapter } from './clients/adapter.js';
import type { Encoder } from './wire/encode.js';

/** What all the parts of one Redis store share. */
export interface Context {
  readonly client: ClientAdapter;
  /** What the client was made from, if it is the limiter's own. */
  readonly url?: string;
  readonly runtime: Runtime;
  readonly events: Events;
  /** The start of every key. */
  readonly head: string;
  readonly partitions: number | undefined;
  /** It follows what is on record for the prefix, and records nothing itself. */
  readonly isGuest?: boolean;
  readonly timeoutMs: number;
  readonly encoder: Encoder;
  /** Gives a name that no other call has, in any process. */
  nameReceipt(): string;
}
