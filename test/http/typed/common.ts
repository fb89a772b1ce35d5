import { createLimiter, type Limiter } from 'tallygate';

export const coupons = { name: 'coupons', limit: 3, window: 'day', timeZone: 'Asia/Shanghai' } as const;
export const reports = { name: 'reports', window: 'month' } as const;

export const stoppedLimiter = (): Limiter => createLimiter({ clock: () => 0 });

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<Type>()` compiles only if the value has exactly that type, so `any` does not pass. */
export function typeOf<Actual>(_value: Actual) {
  return { is: <Wanted>(..._differs: Same<Actual, Wanted> extends true ? [] : [never]): void => undefined };
}
