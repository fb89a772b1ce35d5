import type { AccountMemo, Charge, Engine, Operation } from '@tallygate/core';
import type { Defaults } from './config.js';
import type { FollowUp } from './follow-up.js';
import type { HeaderField } from './headers.js';

/** One decision that was made for a request. */
export interface Check {
  /** The options of the guard that asked, which tell it from any other. */
  readonly config: object;
  readonly engine: Engine;
  readonly operations: readonly Operation[];
  readonly charge: Charge;
  /** Whether its limits show in the headers. */
  readonly advertised: boolean;
  headers: readonly HeaderField[];
  followUp: FollowUp | undefined;
}

/** What the guards that one request passes leave for each other, and for `settle`. */
export interface RequestState extends AccountMemo {
  defaults: Defaults | undefined;
  /** The arguments of the wrapper that supplied `key`, which the handlers inside it may not be given. */
  keyArguments?: readonly unknown[];
  readonly checks: Check[];
}

/** One request at one guard. */
export interface Call<Request> {
  readonly request: Request;
  /** What callbacks get after the request. */
  readonly rest: readonly unknown[];
  readonly state: RequestState;
  readonly defaults: Defaults;
  readonly engine: Engine;
  /** Aborts when the client leaves. */
  readonly gone: AbortSignal | undefined;
  /** The key of the limits that have none of their own, once one of them has asked for it. */
  sharedKey: unknown;
}

/** A registered symbol, so the ESM and CommonJS copies agree on it. */
const STATE: unique symbol = Symbol.for('tallygate.request-state');

interface Holder {
  [STATE]?: RequestState;
}

export function stateOf(request: object): RequestState {
  let state = (request as Holder)[STATE];
  if (!state) {
    state = { defaults: undefined, checks: [] };
    (request as Holder)[STATE] = state;
  }
  return state;
}

/** Makes `alias` stand for `request`, where a framework has two objects for one request. */
export function shareState(request: object, alias: object): void {
  (alias as Holder)[STATE] = stateOf(request);
}
