/** `limiter.credits`: the packs of one name and key. */
import { invalid, show, TallygateError } from '../base/errors.js';
import type { Eventually } from '../base/eventually.js';
import { keyFrom } from '../format/parse.js';
import { parseInstant } from '../input/calendar.js';
import { escapeText } from '../input/key.js';
import { type Amount, checkFields, isTextWithin, MAX, wholeNumber } from '../input/values.js';
import { parseZone } from '../input/zone.js';
import type { Operation } from '../jobs/operation.js';
import type { Outcome } from '../jobs/outcome.js';
import { MAX_PACKS, type NewPack, type PackRefusal, packKeptMs, type StoredPack } from '../jobs/pack.js';
import type { Tally } from '../jobs/tally.js';
import type { Stores } from './stores.js';

/** A pack to add. */
export interface PackOptions {
  /** Such as the id of the order. A pack is added once for each. */
  id: string | number | bigint;
  amount: Amount;
  /** A `Date`, epoch milliseconds or ISO text. Default never. */
  expiresAt?: Date | number | string | null;
  /** Higher is spent first. Default 0. */
  priority?: Amount | null;
}

/** Credit that was bought or given. Its `amount` is the sum of `left`, `spent`, `expired` and `revoked`. */
export interface Pack {
  id: string;
  amount: number;
  left: number;
  spent: number;
  expired: number;
  revoked: number;
  priority: number;
  addedAt: Date;
  expiresAt: Date | null;
}

/** The packs of one name and key. They are spent by highest priority, then soonest expiry, then age. */
export interface Credits {
  /**
   * Adds a pack. With an id that is taken it adds nothing, and resolves to that pack as `replayed`.
   * @example
   * await limiter.credits({ ...plan, credits: true }).add({ id: payment.id, amount: 50_000 });
   */
  add(pack: PackOptions): Promise<Pack & { replayed: boolean }>;
  /**
   * The packs, oldest first. One that has ended stays for `retain`, and at least 90 days.
   * @example
   * const live = (await limiter.credits({ ...plan, credits: true }).list()).filter(({ left }) => left > 0);
   */
  list(): Promise<Pack[]>;
  /**
   * Takes what is left of a pack, and resolves to that amount. What was spent stays spent.
   * @example
   * const unspent = await limiter.credits({ ...plan, credits: true }).revoke(payment.id);
   */
  revoke(id: PackOptions['id']): Promise<number>;
}

const FIELDS: ReadonlySet<string> = new Set<keyof PackOptions>(['id', 'amount', 'expiresAt', 'priority']);
const MAX_PRIORITY: number = 1_000_000_000;

function parseId(value: unknown): string {
  const text = Number.isSafeInteger(value) || typeof value === 'bigint' ? String(value) : value;
  if (isTextWithin(text, 128) && text.trim() !== '') return escapeText(text);
  throw invalid('id', value, "is not valid: give text of up to 128 bytes or a whole number, such as the order's id");
}

function parsePack(given: PackOptions, { policy }: Operation): NewPack {
  checkFields('a pack', given, FIELDS);
  const expiresAt = parseInstant('expiresAt', given.expiresAt, parseZone(policy.window?.timeZone));
  return {
    id: parseId(given.id),
    amount: wholeNumber('amount', given.amount, 1, MAX, 'INVALID_AMOUNT'),
    priority: wholeNumber('priority', given.priority ?? 0, -MAX_PRIORITY, MAX_PRIORITY),
    // The first instant of 1970 is past, and must not pass for never.
    expiresAt: expiresAt === undefined ? 0 : expiresAt || 1,
  };
}

function errorOf(refusal: PackRefusal, { id, amount, expiresAt }: PackOptions): TallygateError {
  if (refusal === 'expired') return invalid('expiresAt', expiresAt, 'has passed: give a later time, or none');
  if (refusal === 'too-much')
    return invalid('amount', amount, `would bring the key's packs past ${MAX}: give less`, 'INVALID_AMOUNT');
  const fix = `was not added, since the key has ${MAX_PACKS} live packs: revoke some, or add fewer and larger ones`;
  return invalid('the pack', id, fix, 'TOO_MANY_PACKS');
}

/** The packs as they stand at the store's time. A store notes an expiry only with its next write. */
function packsOf({ packs = [], tallies }: Outcome): Pack[] {
  const { now, operation } = tallies[0] as Tally;
  return packs.flatMap((pack: StoredPack) => {
    const { amount, left, spent, expired, revoked, priority, expiresAt } = pack;
    const lost = expiresAt > 0 && expiresAt <= now ? left : 0;
    if ((lost > 0 ? expiresAt + packKeptMs(operation.policy) : pack.keptUntil || Infinity) <= now) return [];
    const figures = { amount, left: left - lost, spent, expired: expired + lost, revoked, priority };
    const times = { addedAt: new Date(pack.addedAt), expiresAt: expiresAt ? new Date(expiresAt) : null };
    return { id: keyFrom(pack.id) as string, ...figures, ...times };
  });
}

/** `resolve` is asked at each call, since a key's plan may change. */
export function creditsOf(stores: Stores, resolve: () => Eventually<Operation>): Credits {
  async function operationsOf(): Promise<[Operation]> {
    const operation = await resolve();
    const { credits, name } = operation.policy;
    if (credits) return [{ ...operation, cost: 0 }];
    throw invalid('the limit', name, 'would never spend a pack: give it credits: true');
  }

  return {
    async add(given) {
      const operations = await operationsOf();
      const wanted = parsePack(given, operations[0]);
      const outcome = await stores.run({ verb: 'add-pack', operations, pack: wanted });
      if (outcome.packRefusal) throw errorOf(outcome.packRefusal, given);
      const pack = packsOf(outcome)[0] as Pack;
      if (pack.amount === wanted.amount) return { ...pack, replayed: outcome.status === 'replayed' };
      throw new TallygateError(
        'IDEMPOTENCY_MISMATCH',
        `the pack ${show(given.id)} was added before with the amount ${pack.amount}, not ${wanted.amount}: repeat the first call exactly, or use a new id`,
      );
    },

    list: async () => packsOf(await stores.run({ verb: 'packs', operations: await operationsOf() })),

    async revoke(given) {
      const id = parseId(given);
      const [pack] = packsOf(await stores.run({ verb: 'revoke-pack', operations: await operationsOf(), id }));
      if (pack) return pack.left;
      throw invalid('id', given, 'is not that of a pack of this key: list() gives those that it has', 'UNKNOWN_PACK');
    },
  };
}
