/** Why a decision was refused. */
export type Reason = 'exhausted' | 'cost-exceeds-limit' | 'blocked' | 'missing' | 'not-open' | 'store-error';

/** An amount for each source of a limit with credit, in the order that they are spent. */
export interface Split {
  rollover: number;
  allowance: number;
  credits: number;
  overage: number;
}

/** Where one limit or counter stands after a decision. */
export interface LimitStatus {
  name: string;
  /** Whether this one had room, even if another refused or this one is a shadow. */
  allowed: boolean;
  /**
   * With any grant and credit. A token bucket reports its burst, and a counter the distance between its bounds. With no
   * bound it is `Infinity`, which JSON writes as `null`: see `LimitStatusJson`.
   */
  limit: number;
  used: number;
  remaining: number;
  /** Until the window ends, the token bucket is full or a log's oldest charge leaves it. Null when there is no such time. */
  resetAfterMs: number | null;
  /** On a limit or counter with `hold`: how much is in open reservations, and so still an estimate. */
  held?: number;
  /** Present on a shadow limit. */
  shadow?: true;
  /** The customer's plan, on a limit from `definePlans`. */
  plan?: string;
  /** On a limit with credit: what each source has paid for in this period, and has left. A hold is in neither. */
  spent?: Split;
  left?: Split;
}

/** A `LimitStatus` after `JSON.stringify` and `JSON.parse`, where `null` stands for `Infinity`. */
export interface LimitStatusJson extends Omit<LimitStatus, 'limit' | 'remaining' | 'left'> {
  limit: number | null;
  remaining: number | null;
  left?: Omit<Split, 'allowance' | 'overage'> & { allowance: number | null; overage: number | null };
}

/** The answer to `consume`, `peek` or `reserve`. */
export interface Decision {
  allowed: boolean;
  reason?: Reason;
  /** The earliest time at which the same call can pass. Null when allowed, or when waiting cannot help. */
  retryAfterMs: number | null;
  /** The store did not answer, and `onStoreError` decided. */
  degraded: boolean;
  /** This `idempotencyKey` was charged before, and nothing was charged now. */
  replayed: boolean;
  /** One entry for each limit, in the order given. */
  limits: LimitStatus[];
  /** For `settle` and `cancel`. Present when an allowed decision holds something. */
  reservationId?: string;
  /**
   * Gives back what this decision charged, to the window that it charged. Further calls do nothing more.
   * @example
   * await fetchReport().catch(() => decision.refund());
   */
  readonly refund: () => Promise<void>;
}

/** A decision that lets the call go ahead. */
export interface AllowedDecision extends Decision {
  allowed: true;
}

/** A refusal, which always has a `reason`. */
export interface RefusedDecision extends Decision {
  allowed: false;
  reason: Reason;
}
