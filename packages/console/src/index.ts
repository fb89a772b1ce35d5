import { callback, checkFields, invalid } from '@tallygate/core';
import { Desk, type SupportConfig } from './desk/desk.js';
import { hostsFor, type SupportConsole } from './web/hosts.js';
import { handlerFor } from './web/routes.js';
import type { SearchResult } from './web/search.js';

export type { DeclaredLimit } from './desk/catalog.js';
export type { SearchResult, SupportConfig, SupportConsole };

/** Who is using the console. */
export interface Access {
  /** Goes into the log with each change. */
  user: string | number;
  /** Without it, they can only read. */
  canChange?: boolean;
}

type Verdict = Access | false | null | undefined | '' | 0;

/** The options of `createConsole`. */
// biome-ignore lint/suspicious/noExplicitAny: the request is the host's own, with whatever the app's sign-in has added.
export interface ConsoleOptions<HostRequest = any, Context = any> extends SupportConfig {
  /** Asked at every request, with the host's own. Anything falsy is 403. */
  authorize: (request: HostRequest, context: Context) => Verdict | PromiseLike<Verdict>;
  /** Finds customers by what support knows of them, such as a name or an email address. */
  search?: (text: string) => readonly SearchResult[] | PromiseLike<readonly SearchResult[]>;
}

const FIELDS: ReadonlySet<string> = new Set<keyof ConsoleOptions>([
  'limiter',
  'limits',
  'counters',
  'authorize',
  'search',
]);

/**
 * Makes a web page on which support sees why a customer is refused, and can change that. It turns on the limiter's `insights`.
 * @example
 * const { node } = createConsole({
 *   limiter,
 *   limits: [{ name: 'api', limit: 100, window: '1m' }],
 *   authorize: (request) => request.user?.staff && { user: request.user.email, canChange: true },
 * });
 * app.use('/admin/limits', node);
 */
// biome-ignore lint/suspicious/noExplicitAny: as above.
export function createConsole<HostRequest = any, Context = any>(
  options: ConsoleOptions<HostRequest, Context>,
): SupportConsole {
  checkFields('createConsole', options, FIELDS);
  const { authorize, search } = options;
  if (typeof authorize !== 'function') {
    throw invalid(
      'authorize',
      authorize,
      'is not valid: give a function from a request to { user, canChange }, or to false',
    );
  }
  const check = (request: unknown, context: unknown): unknown => authorize(request as HostRequest, context as Context);
  return hostsFor(handlerFor(new Desk(options), check, callback('search', search)));
}
