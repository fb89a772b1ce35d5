import type { OpenHold, Tally } from '@tallygate/core';

export type Scored = [member: string, score: number];

/** A sorted set of the ids of entries, which keeps the newest `size`. */
export interface Index {
  readonly key: string;
  readonly size: number;
}

/** One server, as it answered. `info` has the fields of INFO, if it gave them. */
export interface Probe {
  readonly address: string;
  readonly latencyMs: number;
  readonly info: Readonly<Record<string, string | undefined>>;
  readonly error?: string;
}

/** What support keeps and reads beside the limiter's values. Nothing here scans. */
export interface Records {
  get(keys: string[]): Promise<(string | undefined)[]>;
  /** The member's score in each set, or 0. */
  score(keys: string[], member: string): Promise<number[]>;
  /** Of each set, highest first. */
  highest(keys: string[], most: number, below?: number): Promise<Scored[][]>;
  /** Adds an entry to the indexes unless its key is taken, and gives the text that the key then has. */
  add(key: string, id: string, text: string, indexes: readonly Index[]): Promise<string>;
  replace(key: string, text: string): Promise<void>;
  remove(key: string, id: string, indexes: readonly Index[]): Promise<void>;
  /** The first to lapse. A hold whose estimate stands is among them, with an amount of 0. */
  holds(tally: Tally, most: number): Promise<OpenHold[]>;
  probe(): Promise<Probe[]>;
}
