/** A Redis client, reduced to what Tallygate needs of it. */
export interface Link {
  readonly isCluster: boolean;
  /** The address that serves a slot, as far as the client knows. */
  nodeOf(slot: number): string;
  /** `script` is the SHA-1 for `evalsha` and the source for `eval`. */
  evaluate(command: 'evalsha' | 'eval', script: string, keys: string[], argument: string): Promise<unknown>;
  /** These three exist only on a connection that the limiter owns. */
  connectionError?(): unknown;
  reconnect?(): void;
  close?(): void;
}
