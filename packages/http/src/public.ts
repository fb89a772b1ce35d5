/** What the `tallygate` entry point exports of this package. Unlike the rest, its declarations need none of Node's types. */
export { ipKey } from './address.js';
export type { HandlerDecorator } from './decorator.js';
export type { RouteCounter, RouteLimit, RoutePlanLimit } from './options.js';
export { type DecisionResponse, responseFor } from './response-for.js';
export type { RequestSettlement } from './settlement.js';
