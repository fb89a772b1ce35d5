import { checkFields, type Decision, invalid, talliesOf } from '@tallygate/core';
import { DEFAULT_HEADERS, type HeaderFormat, parseHeaders } from './headers.js';
import { PROBLEM_TYPE } from './problems.js';
import { headersOf, problemFor } from './verdict.js';

/** What middleware would answer for a decision. */
export interface DecisionResponse {
  /** 200 if it is allowed, a replay too. Otherwise 429, or 503 if the store failed. */
  status: number;
  headers: Record<string, string>;
  /** The JSON text of the problem, or null if it is allowed. */
  body: string | null;
}

const FIELDS: ReadonlySet<string> = new Set(['headers']);

/**
 * The status, headers and body that middleware would send, for a decision that you made yourself.
 * @example
 * const { status, headers, body } = responseFor(await limiter.consume(plan));
 * const response = new Response(body, { status, headers });
 */
export function responseFor(
  decision: Decision,
  options: { headers?: HeaderFormat | readonly HeaderFormat[] | false } = {},
): DecisionResponse {
  const tallies = talliesOf(decision);
  if (!tallies)
    throw invalid('decision', decision, 'is not valid: give what consume, reserve or peek resolved to, not a copy');
  checkFields('responseFor', options, FIELDS);
  const formats = options.headers === undefined ? DEFAULT_HEADERS : parseHeaders(options.headers);
  const charge = { decision, tallies };
  const headers: Record<string, string> = {};
  for (const [name, value] of headersOf(formats, [{ advertised: true, charge }], decision))
    if (value !== undefined) headers[name] = value;
  const problem = problemFor(charge, true);
  if (!problem) return { status: 200, headers, body: null };
  return {
    status: problem.status,
    headers: { ...headers, 'Content-Type': PROBLEM_TYPE },
    body: JSON.stringify(problem),
  };
}
