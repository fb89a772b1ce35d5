/** What is remembered of one entry of a reservation, where its hold cannot say it. Twin of lua/lib/notes.lua. */
import { type ClosedBy, LATE_MS, noteKey, type Operation, type Tally } from '@tallygate/core';
import type { Entry, Tables } from './tables.js';

export interface Note {
  cost: number;
  lapsesAt: number;
  kept?: boolean;
  by?: ClosedBy;
}

/** A reservation that is settled at the last moment is still remembered when that is repeated. */
const MARGIN_MS: number = 120_000;
/** No limit has this path. */
const PATH: string = 'notes';

function idOf({ tag, member, policy }: Operation, ticket: string): string {
  return noteKey(tag + member, policy.path, ticket);
}

export function readNote(tables: Tables, operation: Operation, ticket: string, now: number): Note | undefined {
  return tables.get<Note & Entry>(PATH, idOf(operation, ticket), now);
}

/** A note lasts as long as a trace if it says that this has ended, or what size it has. */
export function writeNote(
  tables: Tables,
  { operation, now }: Tally,
  ticket: string,
  { cost, lapsesAt, kept, by, isTraced }: Note & { readonly isTraced?: boolean },
): void {
  const outlastsHold = isTraced || (!by && cost !== operation.cost);
  const expiresAt = Math.max(now, lapsesAt + (operation.settleWithinMs ?? (outlastsHold ? LATE_MS : 0))) + MARGIN_MS;
  const stored: Note & Entry = { expiresAt, usedAt: 0, cost, lapsesAt, kept, by };
  tables.set(PATH, idOf(operation, ticket), stored, false, PATH + operation.policy.path);
}
