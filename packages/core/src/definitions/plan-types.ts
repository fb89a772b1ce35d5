import type { Key } from '../input/key.js';
import type { Limit } from './limit.js';
import type { IsLiteral } from './literals.js';

/** What the app's own records say of a key. The anchor and zone go to its calendar windows. */
export interface Account<Plan extends string = string> {
  plan: Plan;
  anchor?: Date | number | string | null;
  timeZone?: string | null;
}

/** The fields of a limit that `definePlans` takes, for all plans or for one. */
export type PlanTerms<Window extends string = string, Size extends string = string> = Partial<
  Omit<Limit<Window, Size>, 'name' | 'key' | 'plan'>
>;

/** What a limit from `definePlans` finds its terms by. Only the limiter reads it. */
export interface PlanTable {
  readonly terms: ReadonlyMap<string, PlanTerms>;
  readonly account: (key: Key, request: unknown) => unknown;
}

/** A limit from `definePlans`, which lacks only a key. A field that is put beside it wins over the plan's. */
export interface PlanLimit extends PlanTerms {
  name: string;
  plans: PlanTable;
}

/** A `string` from a database may be any plan, but a literal must be one that is declared. */
type Declared<Given extends string, Plan extends string> =
  IsLiteral<Given> extends false ? Given : Given extends Plan ? Given : NoInfer<Plan>;

type Answer<Given extends string> = Account<Given> | null | undefined;

/** The options of `definePlans`. */
export interface PlanOptions<
  Name extends string = string,
  Plan extends string = string,
  Given extends string = Plan,
  Id extends Key = string,
  Request = unknown,
  Window extends string = string,
  Size extends string = string,
> {
  /** Each limit, by its name, with the fields that all plans share. */
  limits: Record<Name, PlanTerms<Window, Size>>;
  /** Each plan gives every limit a number, or any of its fields. */
  plans: Record<Plan, Record<Name, Limit<Window, Size>['limit'] | PlanTerms<Window, Size>>>;
  /**
   * Called once for each key in a decision or a request, and not cached. `request` is there in middleware.
   * @example
   * const account = async (key: string) => ({ plan: key === 'acme' ? 'pro' : 'free', anchor: '2026-01-31' });
   */
  account(
    key: Id,
    request: Request | undefined,
  ): Answer<Declared<Given, Plan>> | PromiseLike<Answer<Declared<Given, Plan>>>;
}
