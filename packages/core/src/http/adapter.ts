import type { ServerResponse } from 'node:http';
import type { Decision } from '../model/decision.js';
import type { Problem } from './problems.js';

/** How to read one framework's request and write its response. */
export interface Adapter<Request extends object, Response> {
  /** Where the framework's authentication middleware leaves the signed-in user, most likely first. */
  users(request: Request): unknown[];
  address(request: Request): string | undefined;
  /** Whether a client can choose its own address, by sending X-Forwarded-For. */
  trustsEveryProxy(request: Request): boolean;
  /** Shows the decision to the handler. */
  expose(request: Request, decision: Decision): void;
  raw(response: Response): ServerResponse;
  setHeader(response: Response, name: string, value: string): void;
  setStatus(response: Response, status: number): void;
  /** Sends the body. The status and headers are set. */
  send(response: Response, problem: Problem): void;
  /** Calls the user's `onRefused` with the arguments that suit the framework. */
  refuse(onRefused: never, request: Request, response: Response, decision: Decision): unknown;
}
