/** What the memory store keeps under one key. */
export interface Entry {
  expiresAt: number;
  /** Grows with every use, so the lowest is the stalest. */
  usedAt: number;
  /** Only where it is not its table's. */
  share?: string;
}

/** An entry that says how much of an allowance is spent, and so how much forgetting it would give away. */
export interface Usage extends Entry {
  value: number;
  capacity: number;
  readonly rare?: { readonly granted: number; readonly holds: object | undefined } | undefined;
}

/** The entries of one path, by owner. */
export interface Table {
  readonly entries: Map<string, Entry>;
  /** Whom its entries count against when the store is full: one limit's usage, or its lock-outs, or its records. */
  readonly share: string;
  /** Some entries have a share of their own. */
  isMixed: boolean;
  /** Counters are never dropped to make room. */
  durable: boolean;
}
