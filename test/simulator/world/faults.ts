import { type Clock, SECOND } from './clock';
import { CALM, type Call, type Weather } from './network';
import type { Random } from './random';

/** How long the trouble lasts, and when it is over. */
interface Spell {
  readonly ms: number;
  readonly until: number;
}

type Fault = (call: Call, spell: Spell) => void;

const refuse =
  (code): Fault =>
  (call, { until }) => {
    call.node.refusal = { code, until };
    call.deliver();
  };

/** These befall one call. */
const MISHAPS: Record<string, Fault> = {
  'the call is delayed': (call, { ms }) => call.deliver({ callMs: ms }),
  'the reply is delayed': (call, { ms }) => call.deliver({ replyMs: ms }),
  'the call is lost': (call) => call.fail(),
  'the reply is lost': (call) => {
    call.deliver({ replyMs: Infinity });
    call.fail();
  },
  'the connection fails once the call is applied': (call) =>
    call.deliver({ replyMs: Infinity, onceApplied: () => call.fail(0) }),
  'the connection fails, and the call arrives later': (call, { ms }) => {
    call.deliver({ callMs: ms, replyMs: Infinity });
    call.fail(0);
  },
  'the call is doubled': (call, { ms }) => {
    call.deliver({ replyMs: Infinity });
    call.reconnect();
    call.deliver({ callMs: ms });
  },
  'the call is doubled, and the copy overtakes it': (call, { ms }) => {
    call.deliver({ callMs: ms, replyMs: Infinity });
    call.reconnect();
    call.deliver();
  },
  'the node forgets its scripts': (call) => {
    call.node.scripts.clear();
    call.deliver();
  },
};

/** These last, for every call of a node or a process. */
const OUTAGES: Record<string, Fault> = {
  'the node stalls': (call, { until }) => {
    call.node.stalledUntil = until;
    call.deliver();
  },
  'the node applies the call and goes silent': (call, { until }) => {
    const onceApplied = () => {
      call.node.stalledUntil = until;
    };
    call.deliver({ replyMs: Infinity, onceApplied });
    call.fail();
  },
  'the node is read-only': refuse('READONLY'),
  'the node is out of memory': refuse('OOM'),
  'the process freezes': (call, { until }) => {
    call.process.freeze(until);
    call.deliver();
  },
};

const DEATHS: Record<string, Fault> = {
  'the process dies before the call is sent': (call) => call.process.kill(),
  'the process dies once the call is applied': (call) => call.deliver({ onceApplied: () => call.process.kill() }),
};

export const FAULTS = { ...MISHAPS, ...OUTAGES, ...DEATHS };

/** Together they stay well within the two minutes for which a limiter promises to keep trying. */
const MAX_OUTAGES = 3;
/** A storm blows over, even while its callers pause for hours. */
const MAX_MISHAPS = 60;
/** A moment, around the timeout of a second, some timeouts, and longer than a short hold. */
const SPELLS_MS = [
  [1, 50],
  [50, 900],
  [900, 1100],
  [1100, 6 * SECOND],
  [6 * SECOND, 25 * SECOND],
];

function inflict(fault: string, call: Call, clock: Clock, ms: number) {
  call.note(`FAULT ${fault} (${Math.round(ms)} ms)`);
  FAULTS[fault](call, { ms, until: clock.now + ms });
}

/** Each storm has some of the faults, at rates of its own: one with all of them at once would let little happen. */
export function storm(clock: Clock, random: Random): Weather {
  const kindOf = (faults: object, rates: number[], left = Infinity) => ({
    names: Object.keys(faults).filter(() => random.chance(0.6)),
    rate: random.pick(rates),
    left,
  });
  const kinds = [
    kindOf(DEATHS, [0, 0.02, 0.08]),
    kindOf(OUTAGES, [0, 0.03, 0.1], MAX_OUTAGES),
    kindOf(MISHAPS, [0.03, 0.1, 0.25], MAX_MISHAPS),
  ];
  return (call) => {
    const kind = kinds.find(({ names, rate, left }) => names.length > 0 && left > 0 && random.chance(rate));
    if (!kind) return CALM(call);
    kind.left--;
    const [least, most] = random.pick(SPELLS_MS);
    inflict(random.pick(kind.names), call, clock, random.between(least, most));
  };
}

/** Calm, but for one fault at the call with this number, counted from 1. */
export function oneFault(clock: Clock, fault: string, number: number): Weather {
  let calls = 0;
  return (call) => (++calls === number ? inflict(fault, call, clock, 6 * SECOND) : CALM(call));
}
