import { type Limit, MAX, statusOf, TallygateError, wholeNumber } from '@tallygate/core';
import type { Inverse } from '../audit.js';
import type { Desk } from '../desk.js';
import type { Who } from '../keys.js';
import { plainNumber } from '../text.js';
import type { Figures } from '../views.js';

/** A change that has been checked, and not yet made. */
export interface Step {
  readonly what: string;
  readonly warning?: string;
  figures(): Promise<Figures>;
  /** What the figures will be, if nothing else happens meanwhile. */
  foresee(before: Figures): Figures;
  /** Gives what would take it back, if anything would. */
  apply(context: { id: string; note: string | undefined; before: Figures }): Promise<Omit<Inverse, 'key'> | undefined>;
}

/** It throws for a change that makes no sense, and writes nothing. */
export type Action = (desk: Desk, who: Who, change: Inverse) => Promise<Step>;

export function refuse(message: string): TallygateError {
  return new TallygateError('INVALID_OPTION', message);
}

export function parseAmount(typed: unknown, least: number = 1): number {
  return wholeNumber('amount', plainNumber(typed), least, MAX, 'INVALID_AMOUNT');
}

export const figure = (number: number): number | string => (number === Infinity ? 'unlimited' : number);
export const instant = (ms: number): string => (ms === Infinity ? 'no end' : new Date(ms).toISOString());

/** The figures with amounts added to some. None falls below 0, and what is unlimited stays so. */
export function moved(figures: Figures, by: Readonly<Record<string, number>>): Figures {
  const move = ([name, value]: [string, string | number]): [string, string | number] =>
    typeof value === 'number' && by[name] ? [name, Math.max(0, value + by[name])] : [name, value];
  return Object.fromEntries(Object.entries(figures).map(move));
}

/** Those of the limit behind any ban. */
export async function usageFigures(desk: Desk, limit: Limit): Promise<Figures> {
  const tally = await desk.peek(limit);
  const status = statusOf({ ...tally, operation: { ...tally.operation, bannedUntil: undefined } });
  return { Used: status.used, Granted: tally.granted, ...(status.limit < Infinity && { Limit: status.limit }) };
}
