/** Warns of a set-up in which a limit never runs, runs twice or counts the wrong party. None of it changes a decision. */
import { type Operation, quote, sharesUsage, type Warning } from '@tallygate/core';
import { type Config, engineIn } from '../config.js';
import type { GuardOptions } from '../options.js';
import type { RequestReader } from '../reader.js';
import type { Call, Check } from '../request-state.js';
import { IGNORED_PREFIX, keyWarning, lacksAddress, noAddress } from './keys.js';
import { noteFirstUse, noteReuse } from './per-request.js';

/** A guard looks at the keys of this many requests, and from then on at one in this many. It is prime, to miss no rhythm. */
const SAMPLE: number = 101;

const IGNORED_ON_REPLAY: Warning = {
  code: 'IGNORED_OPTION',
  message: 'onReplay does nothing without idempotencyKey, which quotas do not inherit: give both, or neither',
};

export class SetUpWatch<Request> {
  readonly #reader: RequestReader<Request>;
  readonly #config: Config<Request>;
  readonly #ignoresOnReplay: boolean;
  #requests: number = 0;
  #sawNoAddress: boolean = false;
  /** True until the code that made the guard has run to its end. A guard that is used by then was made for a request. */
  #justMade: boolean = true;
  #madeInRequest: boolean = false;

  constructor(reader: RequestReader<Request>, config: Config<Request>, options: GuardOptions<never, unknown, never>) {
    this.#reader = reader;
    this.#config = config;
    this.#ignoresOnReplay = options.onReplay !== undefined && !config.idempotencyKey;
    void Promise.resolve().then(() => {
      this.#justMade = false;
    });
    const { key, ipv6Prefix } = config.defaults;
    // One that only supplies defaults decides nothing, so this is its only chance.
    if (config.limits.length === 0 && key !== undefined && ipv6Prefix)
      engineIn(config.defaults)?.events.warnOnce(IGNORED_PREFIX);
  }

  /** A callback may keep the decision waiting until the guard is no longer new. */
  onRequest(request: Request): void {
    if (!this.#justMade) return;
    // A test may make an app and call it at once, but with a request that came from no client.
    const { header } = this.#reader.describe(request);
    this.#madeInRequest = !!(header('host') || header('user-agent'));
  }

  /** `operations` has a gap for each limit that is left out. */
  beforeDecision(call: Call<Request>, operations: readonly (Operation | undefined)[]): void {
    // Such a request may be a rare one, which sampling would miss.
    if (!this.#sawNoAddress && operations.some((operation) => operation && lacksAddress(operation))) {
      this.#sawNoAddress = true;
      call.engine.events.warnOnce(noAddress(this.#reader.describe(call.request)));
    }
    if (++this.#requests > SAMPLE && this.#requests % SAMPLE !== 0) return;
    const { limits, defaults } = this.#config;
    const { events } = call.engine;
    if (this.#ignoresOnReplay) events.warnOnce(IGNORED_ON_REPLAY);
    if (defaults.ipv6Prefix && call.defaults.key !== undefined) events.warnOnce(IGNORED_PREFIX);
    for (const [index, operation] of operations.entries()) {
      if (!operation) continue;
      const idle = limits[index] && idleMark(limits[index].sample);
      if (idle) events.warnOnce(idle);
      const byDefault = call.defaults.key === undefined && !limits[index]?.hasKey;
      const doubt = keyWarning(this.#reader, call, operation, byDefault);
      if (doubt) events.warnOnce(doubt);
      // With a cost of its own, it is a surcharge on a shared allowance.
      if (!limits[index]?.hasCost && isChargedElsewhere(call, this.#config, operation))
        events.warnOnce(countedTwice(operation));
    }
  }

  afterDecision(check: Check): void {
    const first = this.#madeInRequest && this.#config.limits[0];
    if (!first) return;
    if (this.#requests === 1) noteFirstUse(check, first);
    else if (this.#requests === 2) noteReuse(first);
  }
}

function isChargedElsewhere({ state, engine }: Call<unknown>, config: object, operation: Operation): boolean {
  return state.checks.some(
    (check) =>
      check.config !== config &&
      check.engine === engine &&
      check.operations.some((earlier) => sharesUsage(earlier, operation)),
  );
}

/** A sample has a finite stand-in for a `limit` that is a function, and no override, so this is a `limit` as written. */
function idleMark({ policy, limit }: Operation): Warning | undefined {
  const mark = limit === Infinity && policy.marks?.find(({ text }) => text.endsWith('%'));
  if (!mark) return undefined;
  return {
    code: 'IGNORED_OPTION',
    message: `the limit ${quote(policy.name)} is Infinity, so only a key with an override can reach its mark ${quote(mark.text)}: give notifyAt an amount such as 5000, or give a finite limit`,
  };
}

function countedTwice({ policy }: Operation): Warning {
  return {
    code: 'COUNTED_TWICE',
    message: `two middlewares charge one request to ${quote(policy.name)}, with the same window and key: remove or rename one, or give the later one a cost if it is a surcharge`,
  };
}
