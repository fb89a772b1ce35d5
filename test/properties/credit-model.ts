/**
 * The spending order as the manual states it, one unit at a time. It shares nothing with the stores: every unit that is
 * spent is an entry in a list, and every figure is a count of those.
 */
export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
export const ANCHOR = Date.UTC(2026, 11, 15);

const startOf = (period) => Date.UTC(2026, 11 + period, 15);
const count = (list, test) => list.filter(test).length;

export class CreditModel {
  packs = [];
  holds = [];
  #periods = new Map();

  constructor(
    public plan,
    public now,
    public keptMs,
  ) {}

  get present() {
    let period = 0;
    while (startOf(period + 1) <= this.now) period++;
    return period;
  }

  get end() {
    return startOf(this.present + 1);
  }

  #period(index) {
    if (!this.#periods.has(index)) this.#periods.set(index, { units: [], granted: 0 });
    return this.#periods.get(index);
  }

  #open(index) {
    return this.holds.filter((hold) => hold.period === index && !hold.isEnded && hold.until > this.now);
  }

  #held(index) {
    return this.#open(index).reduce((sum, { cost }) => sum + cost, 0);
  }

  spent(index) {
    const { units } = this.#period(index);
    const of = (source) => count(units, (unit) => unit.source === source);
    return { rollover: of('rollover'), allowance: of('allowance'), credits: of('credits'), overage: of('overage') };
  }

  #rolled(index, plan) {
    const { rolled } = this.#period(index);
    if (rolled !== undefined || index === 0) return rolled ?? 0;
    const before = this.#period(index - 1);
    const spent = this.spent(index - 1);
    const unused = (before.limit ?? plan.limit) + before.granted - spent.allowance;
    const heldOnAllowance = Math.max(0, this.#held(index - 1) - ((before.rolled ?? 0) - spent.rollover));
    return Math.max(0, Math.min(plan.rollover, unused - heldOnAllowance));
  }

  #hasExpired({ expiresAt }) {
    return expiresAt !== undefined && expiresAt <= this.now;
  }

  #live() {
    return this.packs
      .filter((pack) => pack.left > 0 && !this.#hasExpired(pack))
      .sort((a, b) => b.priority - a.priority || (a.expiresAt ?? 9e15) - (b.expiresAt ?? 9e15));
  }

  #left(index, plan) {
    const spent = this.spent(index);
    return {
      rollover: this.#rolled(index, plan) - spent.rollover,
      allowance: Math.max(0, plan.limit + this.#period(index).granted - spent.allowance),
      credits: this.#live().reduce((sum, { left }) => sum + left, 0),
      overage: Math.max(0, plan.overage - spent.overage),
    };
  }

  /** What the open holds of the other periods need of the packs. */
  #claimed(index) {
    const others = [...this.#periods].filter(([other]) => other !== index && this.#open(other).length > 0);
    return others.reduce((sum, [other, { plan }]) => {
      const { rollover, allowance, overage } = this.#left(other, plan);
      return sum + Math.max(0, this.#held(other) - rollover - allowance - overage);
    }, 0);
  }

  #room(index, plan) {
    const { rollover, allowance, credits, overage } = this.#left(index, plan);
    return rollover + allowance + Math.max(0, credits - this.#claimed(index)) + overage - this.#held(index);
  }

  #spend(index, plan, cost) {
    const period = this.#period(index);
    for (let unit = 0; unit < cost; unit++) {
      const left = this.#left(index, plan);
      left.credits -= this.#claimed(index);
      const source = ['rollover', 'allowance', 'credits'].find((each) => left[each] > 0) ?? 'overage';
      const pack = source === 'credits' ? this.#live()[0] : undefined;
      if (pack) [pack.left, pack.spent] = [pack.left - 1, pack.spent + 1];
      if (pack?.left === 0) pack.keptUntil = Math.max(this.now, startOf(index + 1)) + this.keptMs;
      period.units.push({ source, pack });
    }
  }

  #unwind(index, amount) {
    const { units } = this.#period(index);
    for (let unit = 0; unit < amount && units.length > 0; unit++) {
      const lastOf = (source) => units.findLastIndex((each) => each.source === source);
      const at = ['overage', 'credits', 'allowance', 'rollover'].map(lastOf).find((place) => place >= 0);
      const [{ pack }] = units.splice(at, 1);
      if (!pack) continue;
      pack.spent--;
      if (pack.isRevoked) pack.revoked++;
      else if (this.#hasExpired(pack) && pack.left === 0) pack.expired++;
      else [pack.left, pack.keptUntil] = [pack.left + 1, undefined];
    }
  }

  /** The terms of a follow-up: those of its charge, unless the limit has been raised since. */
  #termsOf({ period, plan }) {
    const terms = { ...plan, limit: Math.max(plan.limit, this.#period(period).limit) };
    this.#period(period).plan = terms;
    return terms;
  }

  #admit(cost) {
    const index = this.present;
    if (cost > this.#room(index, this.plan)) return undefined;
    Object.assign(this.#period(index), {
      rolled: this.#rolled(index, this.plan),
      limit: this.plan.limit,
      plan: this.plan,
    });
    return { period: index, plan: this.plan, cost };
  }

  consume(cost) {
    const charge = this.#admit(cost);
    if (charge) this.#spend(charge.period, charge.plan, cost);
    return charge;
  }

  reserve(cost) {
    const hold = this.#admit(cost);
    if (hold) this.holds.push(Object.assign(hold, { until: this.now + HOUR }));
    return hold;
  }

  settle(hold, cost) {
    if (hold.isEnded || this.now >= hold.until + DAY) return 'closed';
    hold.isEnded = true;
    this.#spend(hold.period, this.#termsOf(hold), cost);
    return 'settled';
  }

  cancel(hold) {
    const isOpen = this.#open(hold.period).includes(hold);
    hold.isEnded = true;
    if (isOpen) this.#termsOf(hold);
    return isOpen ? 'cancelled' : 'closed';
  }

  amend(hold, cost) {
    if (!this.#open(hold.period).includes(hold)) return 'closed';
    if (cost > hold.cost && cost - hold.cost > this.#room(hold.period, hold.plan)) return 'refused';
    hold.cost = cost;
    this.#termsOf(hold);
    return 'amended';
  }

  refund(charge) {
    this.#termsOf(charge);
    this.#unwind(charge.period, charge.cost);
  }

  release(amount) {
    if (this.#period(this.present).units.length > 0) this.#termsOf({ period: this.present, plan: this.plan });
    this.#unwind(this.present, amount);
  }

  grant(amount) {
    this.#termsOf({ period: this.present, plan: this.plan });
    this.#period(this.present).granted += amount;
  }

  #listed() {
    const keptUntil = (pack) =>
      pack.left > 0 && this.#hasExpired(pack) ? pack.expiresAt + this.keptMs : pack.keptUntil;
    return this.packs.filter((pack) => (keptUntil(pack) ?? Infinity) > this.now);
  }

  /** What the call answers: whether it was a replay, or the code of its error. */
  add(wanted) {
    const taken = this.#listed().find(({ id }) => id === wanted.id);
    if (taken) return taken.amount === wanted.amount || 'IDEMPOTENCY_MISMATCH';
    this.packs.push({ ...wanted, left: wanted.amount, spent: 0, expired: 0, revoked: 0, addedAt: this.now });
    return false;
  }

  revoke(id) {
    const pack = this.#listed().find((each) => each.id === id);
    if (!pack) return 'UNKNOWN_PACK';
    if (pack.isRevoked || this.#hasExpired(pack)) return 0;
    const keptUntil = Math.max(pack.keptUntil ?? 0, this.now + this.keptMs);
    return Object.assign(pack, { isRevoked: true, revoked: pack.left, left: 0, keptUntil }).revoked;
  }

  list() {
    return this.#listed().map((pack) => {
      const { id, amount, left, spent, expired, revoked, priority, addedAt, expiresAt } = pack;
      const lost = this.#hasExpired(pack) ? left : 0;
      const times = { addedAt: new Date(addedAt), expiresAt: expiresAt ? new Date(expiresAt) : null };
      return { id, amount, left: left - lost, spent, expired: expired + lost, revoked, priority, ...times };
    });
  }

  entry() {
    const index = this.present;
    return {
      used: this.#period(index).units.length + this.#held(index),
      held: this.#held(index),
      remaining: Math.max(0, this.#room(index, this.plan)),
      spent: this.spent(index),
      left: this.#left(index, this.plan),
    };
  }

  usage() {
    return Array.from({ length: this.present + 1 }, (_, index) => ({
      start: new Date(startOf(index)),
      end: new Date(startOf(index + 1)),
      used: this.#period(index).units.length,
      spent: this.spent(index),
    })).filter(({ end }) => end.getTime() > this.now - this.keptMs);
  }
}
