import type { SettleResult } from '@tallygate/core';

/** What `settle` did with a request's reservations. */
export interface RequestSettlement extends Pick<SettleResult, 'late' | 'uncollected'> {
  /** `'closed'`: a cost was not recorded, since its reservation had ended or the request held nothing. */
  status: SettleResult['status'];
}
