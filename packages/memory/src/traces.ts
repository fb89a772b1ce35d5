/**
 * What is known of a value's reservations until they end, so that one which lapses can be settled late, even after the value
 * has expired. Twin of lua/lib/traces.lua, whose traces are the holds themselves until they lapse.
 */
import { beside, LATE_MS, type Operation, type Tally } from '@tallygate/core';
import type { Entry, Tables } from './tables.js';

export interface Trace {
  readonly lapsesAt: number;
  readonly kept?: boolean;
}

interface Traces extends Entry {
  /** In the order that they were last written. */
  readonly byTicket: Map<string, Trace>;
}

type Place = Pick<Tally, 'operation' | 'period' | 'now'>;

/** A slot is never settled late, and a reservation with `settleWithin` has notes instead. */
export function isTraced({ holdMs, policy, settleWithinMs }: Operation): boolean {
  return holdMs > 0 && !policy.algorithm.isSlot && !settleWithinMs;
}

function tracesOf(tables: Tables, { operation, period, now }: Place): Traces | undefined {
  return tables.get<Traces>(beside(period.path, 'holds'), operation.tag + operation.member, now);
}

export function readTrace(tables: Tables, place: Place, ticket: string): Trace | undefined {
  const trace = tracesOf(tables, place)?.byTicket.get(ticket);
  return trace && place.now < trace.lapsesAt + LATE_MS ? trace : undefined;
}

export function writeTrace(tables: Tables, place: Place, ticket: string, { lapsesAt, kept }: Trace): void {
  const { operation, period, now } = place;
  if (!isTraced(operation)) return;
  const { byTicket = new Map<string, Trace>(), expiresAt = 0 } = tracesOf(tables, place) ?? {};
  byTicket.delete(ticket);
  for (const [oldest, trace] of byTicket) {
    if (trace.lapsesAt + LATE_MS > now) break;
    byTicket.delete(oldest);
  }
  byTicket.set(ticket, { lapsesAt, kept });
  const stored: Traces = { expiresAt: Math.max(expiresAt, lapsesAt + LATE_MS), usedAt: 0, byTicket };
  tables.set(beside(period.path, 'holds'), operation.tag + operation.member, stored, false);
}

export function forgetTrace(tables: Tables, place: Place, ticket: string): void {
  const { operation, period } = place;
  const byTicket = tracesOf(tables, place)?.byTicket;
  if (byTicket?.delete(ticket) && byTicket.size === 0)
    tables.delete(beside(period.path, 'holds'), operation.tag + operation.member);
}
