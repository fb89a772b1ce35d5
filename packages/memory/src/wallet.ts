/** The packs of a name and key. Twin of lua/lib/wallet.lua, packs.lua and draws.lua. */
import { MAX, MAX_PACKS, type NewPack, type PackRefusal, type StoredPack } from '@tallygate/core';
import type { Entry } from './entry.js';
import { countBefore } from './search.js';

interface Pack extends StoredPack {
  readonly serial: number;
}

/** What a period took from one pack. */
export interface Draw {
  readonly pack: Pack;
  amount: number;
}

function burnsBefore(a: Pack, b: Pack): boolean {
  return (b.priority - a.priority || (a.expiresAt || MAX) - (b.expiresAt || MAX) || a.serial - b.serial) < 0;
}

function hasExpired({ expiresAt }: NewPack, now: number): boolean {
  return expiresAt > 0 && expiresAt <= now;
}

function isForgotten({ keptUntil }: Pack, now: number): boolean {
  return keptUntil > 0 && keptUntil <= now;
}

export class Wallet implements Entry {
  expiresAt: number = Infinity;
  usedAt: number = 0;
  /** How much of the packs the holds of each period count on, by its path. */
  readonly claims: Map<string, { readonly amount: number; readonly until: number }> = new Map();
  readonly #byId: Map<string, Pack> = new Map();
  /** In the order that they burn. */
  readonly #live: Pack[] = [];
  #left: number = 0;
  /** No pack expires sooner. */
  #dueAt: number = Infinity;
  #serial: number = 0;

  get packs(): StoredPack[] {
    return Array.from(this.#byId.values(), (pack) => ({ ...pack }));
  }

  /** The total, without the packs whose time has come. */
  leftAt(now: number): number {
    if (now < this.#dueAt) return this.#left;
    return this.#live.reduce((sum, pack) => sum + (hasExpired(pack, now) ? 0 : pack.left), 0);
  }

  expire(now: number, keptMs: number): void {
    if (now < this.#dueAt) return;
    for (const pack of this.#live.filter((each) => hasExpired(each, now)))
      this.#empty(pack, 'expired', pack.expiresAt + keptMs);
    this.#dueAt = Math.min(...this.#live.map(({ expiresAt }) => expiresAt || Infinity));
  }

  find(id: string, now: number): StoredPack | undefined {
    const pack = this.#byId.get(id);
    return pack && !isForgotten(pack, now) ? pack : undefined;
  }

  refusalOf(wanted: NewPack, now: number): PackRefusal | undefined {
    if (hasExpired(wanted, now)) return 'expired';
    return this.#live.length >= MAX_PACKS ? 'too-many' : wanted.amount > MAX - this.#left ? 'too-much' : undefined;
  }

  add(wanted: NewPack, now: number): StoredPack {
    for (const [id, pack] of this.#byId) if (isForgotten(pack, now)) this.#byId.delete(id);
    const figures = { left: 0, spent: 0, expired: 0, revoked: 0, isRevoked: false, keptUntil: 0 };
    const pack: Pack = { ...wanted, ...figures, addedAt: now, serial: ++this.#serial };
    this.#byId.set(pack.id, pack);
    this.#fill(pack, pack.amount);
    return pack;
  }

  revoke(id: string, now: number, keptMs: number): void {
    const pack = this.#byId.get(id) as Pack;
    if (pack.isRevoked || hasExpired(pack, now)) return;
    pack.isRevoked = true;
    this.#empty(pack, 'revoked', Math.max(pack.keptUntil, now + keptMs));
  }

  /** It has the whole `amount`. A pack that is used up is kept until `keptUntil`. */
  take(amount: number, draws: Draw[], keptUntil: number): void {
    for (let rest = amount; rest > 0; ) {
      const pack = this.#live[0] as Pack;
      const part = Math.min(rest, pack.left);
      const top = draws.at(-1);
      if (top?.pack === pack) top.amount += part;
      else draws.push({ pack, amount: part });
      if (part === pack.left) this.#empty(pack, 'spent', keptUntil);
      else this.#move(pack, part, 'spent');
      rest -= part;
    }
  }

  /** What a pack that has ended would get is lost. */
  giveBack(amount: number, draws: Draw[], now: number): void {
    for (let rest = amount, top = draws.at(-1); rest > 0 && top; top = draws.at(-1)) {
      const { pack } = top;
      const part = Math.min(rest, top.amount);
      rest -= part;
      top.amount -= part;
      if (top.amount === 0) draws.pop();
      if (isForgotten(pack, now)) continue;
      pack.spent -= part;
      if (pack.isRevoked) pack.revoked += part;
      else if (hasExpired(pack, now)) pack.expired += part;
      else this.#fill(pack, part);
    }
  }

  #placeOf(pack: Pack): number {
    return countBefore(this.#live, (other) => !burnsBefore(other, pack));
  }

  #fill(pack: Pack, amount: number): void {
    if (pack.left === 0) this.#live.splice(this.#placeOf(pack), 0, pack);
    pack.left += amount;
    pack.keptUntil = 0;
    this.#left += amount;
    this.#dueAt = Math.min(this.#dueAt, pack.expiresAt || Infinity);
  }

  #move(pack: Pack, amount: number, into: 'spent' | 'expired' | 'revoked'): void {
    pack.left -= amount;
    pack[into] += amount;
    this.#left -= amount;
  }

  #empty(pack: Pack, into: 'spent' | 'expired' | 'revoked', keptUntil: number): void {
    if (pack.left > 0) this.#live.splice(this.#placeOf(pack), 1);
    this.#move(pack, pack.left, into);
    pack.keptUntil = keptUntil;
  }
}
