/** Names the keys that may share a call: a Cluster slot, or behind a proxy a hash tag. On one server all keys are in 0. */
export type Slot = number | string;

/** A Redis client, reduced to what Tallygate needs of it. */
export interface ClientAdapter {
  readonly isCluster: boolean;
  /** The client writes a command only at the end of the turn, and never sends one again by itself. */
  readonly defersWrites: boolean;
  /** On a client whose queue is bounded: how many calls the limiter should have open on one server. */
  readonly maxOpenCalls?: number;
  /** The address that serves a slot, as far as the client knows. */
  nodeOf(slot: number): string;
  /** `script` is the SHA-1 for `evalsha` and the source for `eval`. */
  evaluate(command: 'evalsha' | 'eval', script: string, keys: string[], args: readonly string[]): Promise<unknown>;
  /**
   * Only on a client that sends a command again by itself after a lost connection: the socket that serves a slot now,
   * or nothing if that cannot be told.
   */
  socketOf?(slot: Slot): object | undefined;
  /** On Cluster, has the client look up again who serves a key. No client does while a dead primary stays silent. */
  rediscover?(key: string): void;
  /** The rest exist only on a client that the limiter owns. This one makes it a Cluster client if other nodes serve any of the keys. */
  findNodes?(keys: readonly string[]): Promise<void>;
  connectionError?(slot?: Slot): unknown;
  reconnect?(slot: Slot): void;
  close?(): void;
}

/** A script call, as node-redis takes it. */
export function scriptCommand(
  command: 'evalsha' | 'eval',
  script: string,
  keys: string[],
  args: readonly string[],
): string[] {
  return [command === 'eval' ? 'EVAL' : 'EVALSHA', script, String(keys.length), ...keys, ...args];
}
