/** Plans only make limits: a limit of theirs becomes a plain one once its key's account is known. */
import { invalid, show, TallygateError } from '../base/errors.js';
import { after, type Eventually, isPending, mapAll } from '../base/eventually.js';
import { discreet } from '../base/privacy.js';
import { CALENDAR_UNITS } from '../input/calendar.js';
import { encodeKey, type Key } from '../input/key.js';
import { checkFields, isAbsent, tidy } from '../input/values.js';
import { isCampaign } from '../input/window.js';
import { takesCredit } from './credit.js';
import { LIMIT_FIELDS, type Limit, parsePlanName } from './limit.js';
import { parseLimit } from './parse-limit.js';
import type { Account, PlanLimit, PlanOptions, PlanTable } from './plan-types.js';

type Fields = Partial<Limit>;
type Keyless = Omit<Limit, 'key'>;
type Accounts = Map<PlanTable['account'], Map<string, Eventually<unknown>>>;

/** What `account` has answered for one decision or request, by key. */
export type AccountMemo = { accounts?: Accounts };

const OPTIONS: ReadonlySet<string> = new Set(['limits', 'plans', 'account']);
const TERMS: ReadonlySet<string> = new Set([...LIMIT_FIELDS].filter((field) => !/^(name|key|plan)$/.test(field)));
const STAND_IN: Account = { plan: '', anchor: 0 };

export function isPlanLimit(limit: unknown): limit is PlanLimit {
  return (limit as Partial<PlanLimit> | undefined)?.plans !== undefined;
}

function entriesOf(field: string, value: unknown, example: string): [string, unknown][] {
  const entries = typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length > 0) return entries;
  throw invalid(field, value, `is not valid: give an object such as ${example}`);
}

function present(fields: object): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** A limit's own fields win over its account's, and those over its plan's. */
function merge({ plans, ...own }: PlanLimit, plan: string, { anchor, timeZone }: Account): Keyless {
  const limit: Fields = { ...plans.terms.get(plan), plan };
  const window = own.window ?? limit.window;
  const isCalendar = CALENDAR_UNITS.includes(tidy(window) as never);
  if (isCalendar && !isAbsent(anchor)) limit.anchor = anchor;
  if ((isCalendar || isCampaign(window)) && !isAbsent(timeZone)) limit.timeZone = timeZone;
  return Object.assign(limit, present(own)) as Keyless;
}

/** The limit under each of its plans, with a stand-in for an account's anchor. */
export function planSamples(limit: PlanLimit): Keyless[] {
  if (!(limit.plans?.terms instanceof Map))
    throw invalid('plans', limit.plans, 'is not valid: spread a limit that definePlans returned');
  return [...limit.plans.terms.keys()].map((plan) => merge(limit, plan, STAND_IN));
}

function termsOf(name: string, plan: string, shared: Fields, given: unknown): Fields {
  const where = `${show(name)} in the plan ${show(plan)}`;
  if (isAbsent(given)) throw new TallygateError('INVALID_OPTION', `${where} is missing: give it a number, or Infinity`);
  const own = typeof given === 'object' ? given : { limit: given };
  checkFields(where, own, TERMS);
  return { ...shared, ...present(own) };
}

/** A change of plan must keep a period's split, and what is to roll over, so all plans keep them if any does. */
function shareCredit(limit: PlanLimit, terms: Map<string, Fields>): void {
  const policies = planSamples(limit).map((sample) => {
    try {
      return parseLimit({ ...sample, key: 'key' }).policy;
    } catch (error) {
      const { code, message } = error as TallygateError;
      throw new TallygateError(code, `${show(limit.name)} in the plan ${show(sample.plan)}: ${message}`);
    }
  });
  if (!policies.some(({ hasCredit }) => hasCredit)) return;
  for (const { plan = '', algorithm, lease, resetsAfterBlock } of policies) {
    if (!takesCredit(algorithm) || lease || resetsAfterBlock) continue;
    const fields = terms.get(plan) as Fields;
    fields.overage ??= 0;
    if (policies.some(({ rollover }) => rollover)) fields.rollover ??= 0;
  }
}

/**
 * Makes a limit for each of `limits`, whose terms are those of the key's plan. It lacks only a key, and goes wherever a
 * limit goes.
 * @example
 * const { api } = definePlans({
 *   limits: { api: { window: '1m' } },
 *   plans: { free: { api: 60 }, pro: { api: 600 } },
 *   account: async (key) => ({ plan: key === 'acme' ? 'pro' : 'free' }),
 * });
 * await limiter.consume({ ...api, key: 'acme' });
 */
export function definePlans<
  Name extends string,
  Plan extends string,
  Given extends string = Plan,
  Id extends Key = string,
  Request = unknown,
  Window extends string = string,
  Size extends string = string,
>(options: PlanOptions<Name, Plan, Given, Id, Request, Window, Size>): Record<Name, PlanLimit> {
  checkFields('definePlans', options, OPTIONS);
  const account = options.account as PlanTable['account'];
  if (typeof account !== 'function')
    throw invalid('account', account, 'is not valid: give a function from a key to its { plan }');
  const limits = entriesOf('limits', options.limits, '{ api: { window: "1m" } }');
  const plans = entriesOf('plans', options.plans, '{ free: { api: 60 } }');
  const names = new Set(limits.map(([name]) => name));
  for (const [plan, given] of plans) checkFields(`the plan ${show(parsePlanName(plan))}`, given, names);
  const made = limits.map(([name, shared]) => {
    checkFields(`the limit ${show(name)}`, shared, TERMS);
    const terms = new Map(
      plans.map(([plan, given]) => [plan, termsOf(name, plan, shared as Fields, Reflect.get(given as object, name))]),
    );
    const limit: PlanLimit = { name, plans: { terms, account } };
    shareCredit(limit, terms);
    return [name, limit];
  });
  return Object.fromEntries(made);
}

function accountOf({ account }: PlanTable, key: Key, request: unknown, memo: AccountMemo): Eventually<unknown> {
  const id = encodeKey(key);
  memo.accounts ??= new Map();
  const known = memo.accounts.get(account) ?? new Map<string, Eventually<unknown>>();
  memo.accounts.set(account, known);
  if (!known.has(id)) {
    const answer = account(key, request);
    // A lazy query would run again each time that it is awaited.
    known.set(id, isPending(answer) ? Promise.resolve(answer) : answer);
  }
  return known.get(id);
}

function planOf({ terms }: PlanTable, key: Key, account: unknown): string {
  const given = (account as Partial<Account> | null | undefined)?.plan;
  if (terms.has(given as string)) return given as string;
  const declared = [...terms.keys()];
  // A database may give an id as a number, and people type a name in any case.
  const text = tidy(typeof given === 'number' || typeof given === 'bigint' ? String(given) : given);
  const alike = declared.filter((name) => tidy(name) === text);
  if (alike.length === 1) return alike[0] as string;
  const cause = isAbsent(account) ? 'has no account' : `has the plan ${show(given)}, which is not declared`;
  const fix = `account must give a { plan } from ${declared.map(show).join(', ')}`;
  throw new TallygateError('UNKNOWN_PLAN', `the key ${show(discreet(key))} ${cause}: ${fix}`);
}

/** The plain limit that `limit` is for `key`. */
export function resolvePlan(limit: PlanLimit, key: Key, request: unknown, memo: AccountMemo): Eventually<Limit> {
  if (!(limit.plans?.terms instanceof Map)) planSamples(limit);
  return after(accountOf(limit.plans, key, request, memo), (account) => ({
    ...merge(limit, planOf(limit.plans, key, account), account as Account),
    key,
  }));
}

/** Puts a plain limit in the place of each that has plans. */
export function resolvePlans<Other>(
  limits: readonly (Other | (PlanLimit & { key: Key }))[],
): Eventually<(Exclude<Other, PlanLimit> | Limit)[]> {
  const memo: AccountMemo = {};
  return mapAll<unknown, Exclude<Other, PlanLimit> | Limit>(limits, (limit) =>
    isPlanLimit(limit)
      ? resolvePlan(limit, (limit as Fields).key as Key, undefined, memo)
      : (limit as Exclude<Other, PlanLimit>),
  );
}
