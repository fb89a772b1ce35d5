import { DAY } from '../input/duration.js';
import type { Policy } from './policy.js';

/** What `add` stores. The id is escaped, and an `expiresAt` of 0 is never. */
export interface NewPack {
  readonly id: string;
  readonly amount: number;
  readonly priority: number;
  readonly expiresAt: number;
}

/** A pack as a store has it. lua/lib/packs.lua writes the same fields. */
export interface StoredPack extends NewPack {
  left: number;
  spent: number;
  expired: number;
  revoked: number;
  isRevoked: boolean;
  readonly addedAt: number;
  /** When it is forgotten, or 0 while it has something left. */
  keptUntil: number;
}

/** Why a store did not add a pack. */
export type PackRefusal = 'expired' | 'too-many' | 'too-much';

export const MAX_PACKS: number = 1000;

/** How long a pack that has ended stays listed, and its id taken. */
export function packKeptMs({ keptMs }: Policy): number {
  return Math.max(keptMs, 90 * DAY);
}
