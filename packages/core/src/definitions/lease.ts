import { invalid } from '../base/errors.js';
import { type Amount, isAbsent, MAX, wholeNumber } from '../input/values.js';
import { isCampaign } from '../input/window.js';
import type { Algorithm } from '../jobs/algorithm.js';

/** The store sees blocks and not calls, and counts unspent units as used. These fields would show that. */
const CONFLICTS: Readonly<Record<string, string>> = {
  hold: 'a reservation is kept in the store, call by call',
  blockFor: 'a block that does not fit would lock the key out',
  retain: 'the usage that is kept would include units that were never spent',
  journal: 'its lines would be blocks, not calls',
  notifyAt: 'units that are not spent yet would reach its marks',
  settleWithin: 'a reservation is kept in the store, call by call',
  rollover: 'units that are never spent would not roll over',
  credits: 'units that are never spent would burn packs',
  overage: 'units that are never spent would be billed',
};

/** A limit's `lease`, or 0 for none. */
export function parseLease(
  input: { readonly lease?: Amount; readonly window?: unknown },
  algorithm: Algorithm,
): number {
  const { lease } = input;
  if (lease === undefined) return 0;
  const units = wholeNumber('lease', lease, 1, MAX);
  if (!algorithm.leases) throw invalid('lease', lease, 'applies to a fixed window only: leave out lease or algorithm');
  if (isCampaign(input.window)) throw invalid('lease', lease, 'does not apply to a campaign: leave it out');
  for (const [field, cause] of Object.entries(CONFLICTS)) {
    const value: unknown = Reflect.get(input, field);
    if (isAbsent(value) || value === false) continue;
    throw invalid('lease', lease, `cannot stand beside ${field}, since ${cause}: leave out one of the two`);
  }
  return units;
}
