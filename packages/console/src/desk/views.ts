/**
 * What the desk answers, as JSON for the page and the command. Times are epoch milliseconds, and a null in the place of
 * an amount or a time means that there is no end to it. A `key` is written as keys.ts writes it.
 */

/** A declared limit or counter. `id` is its name, with its window if two have that name. */
export interface Declaration {
  readonly id: string;
  readonly name: string;
  readonly isCounter: boolean;
  /** In words, such as "60 a minute". */
  readonly rule: string;
  readonly shadow: boolean;
}

export interface Session {
  readonly user: string;
  readonly canChange: boolean;
  readonly isRemote: boolean;
  readonly declared: readonly Declaration[];
}

export interface Match {
  readonly key: string;
  readonly label?: string;
}

export interface Matches {
  /** By the app's `search`. */
  readonly found: readonly Match[];
  /** What the text itself may name. */
  readonly readings: readonly Match[];
  readonly hasFailed: boolean;
}

export interface Leader {
  readonly key: string;
  readonly count: number;
}

/** Each series has a number for each of the overview's minutes. */
export interface Activity {
  readonly name: string;
  readonly allowed: number[];
  readonly refused: number[];
  readonly shadow: number[];
  readonly mostUsed: readonly Leader[];
  readonly mostRefused: readonly Leader[];
  readonly mostShadowed: readonly Leader[];
}

export interface Overview {
  readonly now: number;
  readonly minutes: number[];
  readonly activity: readonly Activity[];
}

export interface ServerHealth {
  readonly address: string;
  readonly isUp: boolean;
  readonly latencyMs: number;
  readonly version?: string;
  readonly usedBytes?: number;
  readonly maxBytes?: number;
  readonly concerns: readonly string[];
}

export interface Sources {
  readonly rollover: number | null;
  readonly allowance: number | null;
  readonly credits: number | null;
  readonly overage: number | null;
}

export interface Hold {
  readonly ticket: string;
  readonly amount: number;
  readonly lapsesAt: number;
  readonly label?: string;
}

export interface Pack {
  readonly id: string;
  readonly amount: number;
  readonly left: number;
  readonly spent: number;
  readonly expired: number;
  readonly revoked: number;
  readonly priority: number;
  readonly addedAt: number;
  readonly expiresAt: number | null;
}

export interface Period {
  readonly start: number;
  readonly end: number;
  readonly used: number;
  readonly spent?: Sources;
}

export interface Line {
  readonly at: number;
  readonly verb: string;
  readonly amount: number;
  readonly label?: string;
}

export interface Refusal {
  readonly cause: 'banned' | 'paused' | 'locked-out' | 'not-open' | 'no-allowance' | 'spent';
  readonly why: string;
  /** Null where waiting does not help. */
  readonly until: number | null;
}

/** How one key stands against one limit. */
export interface Standing extends Declaration {
  readonly plan?: string;
  readonly timeZone?: string;
  readonly used: number;
  readonly limit: number | null;
  readonly remaining: number | null;
  readonly held: number;
  readonly granted: number;
  readonly resetAt: number | null;
  readonly spent?: Sources;
  readonly left?: Sources;
  /** What the next call would meet. A shadow limit lets it through all the same. */
  readonly refusal?: Refusal;
  /** How many calls it refused in the last 15 minutes, as far as they were ranked. */
  readonly refusedLately: number;
  readonly isOverridden: boolean;
  /** Whether the key has a plan for it, or has used it. */
  readonly isInUse: boolean;
  readonly takesGrants: boolean;
  readonly hasJournal: boolean;
  readonly holds: readonly Hold[];
  /** Only on a limit with `credits`. */
  readonly packs?: readonly Pack[];
  /** Only on a limit with `retain`. */
  readonly periods?: readonly Period[];
}

/** One key of a counter. `value` is what is free. */
export interface Balance extends Declaration {
  readonly exists: boolean;
  /** It exists, and nothing more can be taken from it. */
  readonly isEmpty: boolean;
  readonly value: number;
  readonly held: number;
  readonly holds: readonly Hold[];
  /** The last lines, newest first, of a counter with `journal`. */
  readonly journal?: readonly Line[];
}

export interface OverrideView {
  /** Another than the customer's, for the ban of an address in it. */
  readonly key: string;
  readonly name?: string;
  readonly limit: number | null;
  readonly until: number | null;
  readonly note?: string;
  readonly isPause: boolean;
}

/** A limit or counter that could not be read, while the store answered for the others. */
export interface Fault {
  readonly id: string;
  readonly code: string;
  readonly message: string;
}

export interface Customer {
  readonly now: number;
  readonly key: string;
  /** From the app's `search`. */
  readonly label?: string;
  /** The key of the address that this one spells as plain text. */
  readonly address?: string;
  /** Whether it has an account, or anything stored. */
  readonly isKnown: boolean;
  readonly standings: readonly Standing[];
  readonly balances: readonly Balance[];
  readonly overrides: readonly OverrideView[];
  readonly faults: readonly Fault[];
}

/** A change as it is asked for. Each action takes the fields that it needs, as people type them. */
export interface Change {
  readonly action: string;
  readonly key: string;
  /** The `id` of a limit or counter. */
  readonly name?: string;
  readonly amount?: string | number;
  readonly for?: string | number;
  readonly priority?: string | number;
  /** The id of a pack, the ticket of a hold, or the id of the change to undo. */
  readonly target?: string;
}

/** By what people call them. A time is ISO text. */
export type Figures = Readonly<Record<string, string | number>>;

export interface Preview {
  readonly what: string;
  readonly before: Figures;
  readonly after: Figures;
  readonly warning?: string;
}

/** One entry of the log. */
export interface Logged {
  readonly id: string;
  readonly at: number;
  readonly user: string;
  readonly via: 'console' | 'command';
  readonly action: string;
  readonly key: string;
  readonly name?: string;
  readonly what: string;
  readonly before: Figures;
  /** Absent while it is under way, and for good if the store or the process failed meanwhile. */
  readonly after?: Figures;
  readonly note?: string;
  readonly canUndo: boolean;
  readonly undoneBy?: string;
}

export interface Log {
  readonly entries: readonly Logged[];
  /** Give it as `before` for the older ones. */
  readonly next?: number;
}
