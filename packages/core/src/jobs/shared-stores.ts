/** What a store that several processes share offers them beside its jobs. */

/** Whom an override is for: an encoded key, and one limit of it or all. */
export interface Scope {
  readonly key: string;
  readonly name: string | undefined;
  /** A pause is a ban with a place of its own, beside any override. A change only ever lengthens it. */
  readonly isPause?: boolean;
}

export interface OverrideRecord extends Scope {
  readonly limit: number;
  /** Epoch milliseconds by the store's clock, or Infinity. */
  readonly until: number;
  readonly note: string | undefined;
}

export interface OverrideChange extends Scope {
  /** Without it, the override is cleared. */
  readonly to?: { readonly limit: number; readonly forMs: number; readonly note: string | undefined };
}

/** How far a reader has come through what was set, and through what was cleared. Both are versions. */
export interface Cursor {
  readonly set: number;
  readonly cleared: number;
}

/** Some of the overrides as they stood at `version`. */
export interface Snapshot {
  readonly version: number;
  readonly records: readonly OverrideRecord[];
  readonly cleared: readonly Scope[];
}

export interface Page extends Snapshot {
  /** The store cannot say what has changed since the cursor, so this is the first page of all that it has. */
  readonly isFirst: boolean;
  readonly isLast: boolean;
  readonly next: Cursor;
}

/** A call with `patienceMs` waits that long in place of the limiter's timeout, and keeps no process alive. */
export interface OverrideStore {
  /** The store's time, as far as it is known. */
  now(): number;
  read(cursor: Cursor | undefined, patienceMs?: number): Promise<Page>;
  /** The scopes that have no override come back as cleared. */
  find(scopes: readonly Scope[], patienceMs?: number): Promise<Snapshot>;
  /** Changes are stored in the order of the calls. `now` is the injected clock's time, if there is one. */
  write(change: OverrideChange, now: number | undefined): Promise<Snapshot>;
}

/** A policy as it is stored. Durations are milliseconds, and what does not apply is left out. */
export interface SerialisedPolicy {
  readonly name: string;
  /** An algorithm's own name: `first-hit` and `counter` are among them. */
  readonly algorithm: string;
  /** As keys show it. */
  readonly window?: string;
  readonly timeZone?: string;
  readonly anchor?: number;
  /** Of a campaign. */
  readonly from?: number;
  readonly until?: number;
  readonly burst?: number;
  readonly blockForMs?: readonly number[];
  readonly holdMs?: number;
  readonly shadow?: true;
  readonly mustExist?: true;
  readonly paced?: true;
  readonly settleWithinMs?: number;
  readonly retainMs?: number;
  readonly journal?: true;
  readonly notifyAt?: readonly (string | number)[];
  readonly lease?: number;
  readonly shards?: number;
  readonly rollover?: number;
  readonly credits?: true;
  readonly overage?: number | 'Infinity';
}

/** A limit or counter as the processes that use it have seen it. */
export interface Definition extends SerialisedPolicy {
  /** A limit before any override, or a counter's upper bound. Left out for no bound. */
  readonly limit?: number;
  /** A counter's lower bound. Left out for no bound. */
  readonly lower?: number;
  /** Its keys are stored under a `partition`. */
  readonly partitioned?: true;
  /** The fields that differ between calls, and so are left out. */
  readonly varies?: readonly string[];
}

/** The calls on one name in the minute that starts `at`. `shadow` is those that a shadow limit would have refused. */
export interface Traffic {
  readonly name: string;
  readonly at: number;
  allowed: number;
  refused: number;
  shadow: number;
}

/** Keys are ranked by the cost that they were charged, and by how often they were refused. */
export type Ranking = 'used' | 'refused';

export interface InsightStore {
  /** They outlast any key that has `keysLastMs` to live. */
  define(definitions: readonly Definition[], keysLastMs: number): Promise<void>;
  /** Adds to the sums of encoded keys under one name. */
  rank(ranking: Ranking, name: string, sums: readonly (readonly [key: string, sum: number])[]): Promise<void>;
  countTraffic(traffic: readonly Traffic[]): Promise<void>;
}

/** One entry of a reservation, or a slot, that has not ended. */
export interface OpenHold {
  readonly ticket: string;
  readonly amount: number;
  readonly lapsesAt: number;
  /** Where the store has it. */
  readonly chargedAt: number | undefined;
  readonly label: string | undefined;
}

/** Lets the console bring scripts of its own, so that an app without one loads none of them. */
export interface Scripts {
  /** If the limiter was given one, and not a client. As a field, its password would show in a log of the limiter. */
  url(): string | undefined;
  /** The start of the keys of this hash tag. */
  headOf(tag: string): string;
  /** The address of each primary, with a key that it serves. One server has no address. */
  servers(): [address: string, key: string][];
  /** It is sent again after a connection error, so it must be harmless to repeat. */
  run(source: string, keys: string[], argument: string): Promise<string>;
}
