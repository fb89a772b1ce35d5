/** What the steps on a reservation across slots need to know of its amendments. See lua/lib/proposal.lua. */
import type { Outcome, ReservationJob } from '@tallygate/core';
import type { Slots } from './steps.js';

/** The id of the last amendment that a leader knows to have been made. */
export function amendedByOf({ amendedBy, ending, tallies }: Outcome): number | undefined {
  return amendedBy ?? (ending ?? tallies[0])?.amendedBy;
}

/** Has each follower apply or drop its proposal, as its leader's answer says. */
export function conclude(followers: readonly ReservationJob[], ruling: Outcome, slots: Slots): Promise<Outcome[]> {
  const fields = { verb: 'amend', extends: false, role: 'follower', phase: 'conclude' } as const;
  const steps = followers.filter(({ operations }) => operations.length > 0);
  return Promise.all(
    steps.map((step) => slots.finisher.finish({ ...step, ...fields, amendedBy: amendedByOf(ruling) })),
  );
}
