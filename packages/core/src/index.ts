// It declares `TallygateError.decision`, which users' types would otherwise not reach.
import './limiter/run.js';

export { leftOf, markBaseOf, spentOf, splitOf, splitSettled } from './algorithms/credit.js';
export { refusalOf, statusOf } from './algorithms/figures.js';
export { algorithmNamed, parseStoredKey } from './algorithms/index.js';
export { hasRoomForFew } from './algorithms/sliding.js';
export { Cache } from './base/cache.js';
export {
  clash,
  closedError,
  type ErrorCode,
  floodError,
  invalid,
  isUnavailable,
  messageOf,
  otherShards,
  quote,
  show,
  TallygateError,
  type Warning,
} from './base/errors.js';
export { after, type Eventually, isPending, mapAll } from './base/eventually.js';
export { fnv1a } from './base/hash.js';
export { abbreviate, discreet, redact } from './base/privacy.js';
export { type Runtime, sleep, type Timer } from './base/runtime.js';
export { parseLabel } from './definitions/books.js';
export type { CounterBounds, CounterOptions } from './definitions/counter.js';
export { CREDIT_FIELDS } from './definitions/credit.js';
export { LIMIT_FIELDS, type Limit, parsePolicy } from './definitions/limit.js';
export { parseAllowance, parseLimit } from './definitions/parse-limit.js';
export type { Account, PlanLimit, PlanOptions, PlanTable, PlanTerms } from './definitions/plan-types.js';
export {
  type AccountMemo,
  definePlans,
  isPlanLimit,
  planSamples,
  resolvePlan,
  resolvePlans,
} from './definitions/plans.js';
export { policyOf } from './definitions/policy-cache.js';
export {
  beside,
  bucketPath,
  keyHead,
  lockKey,
  noteKey,
  ownerKey,
  pacePathOf,
  parsePrefix,
  partitionHead,
  partitionTag,
  periodsPathOf,
  receiptKey,
  recordKey,
  splitPathsOf,
  verdictKey,
  walletPathsOf,
} from './format/keys.js';
export {
  type DecodedKey,
  decodeKey,
  headOf,
  isDigest,
  isValueKey,
  keyFrom,
  type Place,
  patternFor,
  patternForName,
  type StoredKey,
  startOfBucket,
  type ValueKey,
} from './format/parse.js';
export {
  auditKey,
  definitionsKey,
  isSharedKey,
  overrideKeys,
  partitionsKey,
  rankingKey,
  SHADOW_MARK,
  trafficKey,
} from './format/shared-keys.js';
export { ADDRESS_MARK, networkOf, parseAddress } from './input/address.js';
export { DAY, type Duration, formatDuration, HOUR, LONGEST, MINUTE, parseDuration, SECOND } from './input/duration.js';
export { digest, encodeKey, escapeText, type Key } from './input/key.js';
export { type Amount, callback, checkFields, flag, isAbsent, MAX, oneOf, wholeNumber } from './input/values.js';
export { type Campaign, parseWindow, type Span } from './input/window.js';
export { parseZone } from './input/zone.js';
export { countsOf, OUTCOMES } from './insights/activity.js';
export { definitionFor, identityOfDefinition, mergeDefinitions } from './insights/definition.js';
export type {
  AllowedDecision,
  Decision,
  LimitStatus,
  LimitStatusJson,
  Reason,
  RefusedDecision,
  Split,
} from './jobs/decision.js';
export {
  type AdjustJob,
  type AmendJob,
  type Caller,
  type CloseJob,
  type IdempotencyRecord,
  isNoted,
  isOnReservation,
  type Job,
  type JournalJob,
  journalVerbOf,
  onlyReads,
  type PackJob,
  type PlainJob,
  type RefundJob,
  type ReservationJob,
  type SpendJob,
  type Step,
  type Store,
} from './jobs/job.js';
export {
  checkDistinct,
  checkLimitCount,
  createOperation,
  keyOf,
  newCostOf,
  type Operation,
  parseCost,
  sharesUsage,
  valueIdOf,
} from './jobs/operation.js';
export type { ClosedBy, JournalLine, JournalVerb, Outcome, Replay, Status, StoredLine } from './jobs/outcome.js';
export { MAX_PACKS, type NewPack, type PackRefusal, packKeptMs, type StoredPack } from './jobs/pack.js';
export { isClosed, LATE_MS, type Mark, type Period, Policy, parseName } from './jobs/policy.js';
export type {
  Cursor,
  Definition,
  InsightStore,
  OpenHold,
  OverrideChange,
  OverrideRecord,
  OverrideStore,
  Page,
  Ranking,
  Scope,
  Scripts,
  Snapshot,
  Traffic,
} from './jobs/shared-stores.js';
export {
  algorithmOf,
  emptyTally,
  fits,
  isMissing,
  type Lapse,
  MAX_LAPSES,
  paceRoomOf,
  refuses,
  settledOf,
  type Tally,
} from './jobs/tally.js';
export { Charge, refusalsOf, talliesOf } from './limiter/charge.js';
export { type Costs, withCosts } from './limiter/costs.js';
export { COUNTER_LIMIT_FIELDS, counterOperation, definitionOf } from './limiter/counter.js';
export type {
  ChargeOptions,
  Counter,
  CounterLimit,
  CounterReading,
  CounterResult,
  TransferResult,
} from './limiter/counter-types.js';
export type { Credits, Pack, PackOptions } from './limiter/credits.js';
export { Engine } from './limiter/engine.js';
export {
  type CallEvent,
  type CounterEvent,
  type DecisionRequest,
  Events,
  type LimiterEvents,
  type ThresholdEvent,
} from './limiter/events.js';
export type { TimeRange, WindowUsage } from './limiter/history.js';
export { inRecordOrder } from './limiter/idempotency.js';
export { engineOf, limiterOn } from './limiter/limiter.js';
export type { KeyedLimit, Limiter, Limits } from './limiter/limiter-types.js';
export {
  type LimiterOptions,
  type OnStoreError,
  parseOnStoreError,
  parseOptions,
  type RedisClient,
  type Settings,
} from './limiter/options.js';
export { pack, unpack } from './limiter/packed.js';
export { isReservable } from './limiter/plan.js';
export { Renewals, renewEveryMs } from './limiter/renewal.js';
export { newTicket, stockFirst, timesOf } from './limiter/reservation.js';
export {
  type Amendment,
  type AmendResult,
  type CancelResult,
  onReservation,
  type SettleResult,
} from './limiter/settlement.js';
export type { OpenStore } from './limiter/stores.js';
export { announceMarks, hasMarks } from './limiter/thresholds.js';
export type { Watcher } from './limiter/watcher.js';
export { isWitnessName, WITNESSED_FOR_MS, witnessNameOf } from './local/witness.js';
export {
  type Override,
  type OverrideOptions,
  type OverrideTarget,
  parseNote,
  parseOverride,
  tooManyOverrides,
} from './overrides/override.js';
export { type Payer, payerOf } from './overrides/payer.js';
export { overridden } from './overrides/rules.js';
export { readOverrides } from './overrides/table.js';
export { isSharded } from './shards/shares.js';
export type { BacklogEntry } from './waiting/backlog.js';
export { parseMaxWait, type WaitEvent, type WaitOptions } from './waiting/wait.js';
