/** What the benchmark needs of a limiter, and the limits that all of them are given. */
import type { Client } from './clients.js';

/** Nothing is refused, and no window ends during a round. */
export const LIMIT: number = 1_000_000_000;
/** Tallygate aligns windows to the epoch. One of over an hour costs a little more, since its lost calls are taken back. */
export const WINDOW: string = '1h';
export const WINDOW_MS: number = 7 * 24 * 3600 * 1000;
/** The highest limit of a sliding log. */
export const LOG_LIMIT: number = 10_000;
/** A bucket regains one token in this long, so none comes back before a round is counted. */
export const REFILL_MS: number = 3600 * 1000;

/** How many units a process charges at once, where a limit is leased. */
export const LEASE: number = 1000;

export type Decide = (key: string) => Promise<unknown>;

export interface Subject {
  readonly decide: Decide;
  /** How much stored usage a decision adds. Default 1. */
  readonly charges?: number;
  /** Stores 1 of earlier usage, once for each key before a round. */
  readonly seed?: Decide;
  /** After so many decisions, a key is full and a new one takes its place. */
  readonly mostPerKey?: number;
  /** Stores whatever the process still holds back, before a round is counted. */
  readonly finish?: () => Promise<void>;
  /** Reads usage through the subject, where what it stores is not a count. */
  readonly used?: (key: string) => Promise<number | undefined>;
}

export type OpenSubject = (client: Client) => Subject | Promise<Subject>;
