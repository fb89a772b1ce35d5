/** Next.js middleware (`proxy.ts`), which runs before the route and never sees its response. */
import { TallygateError } from '@tallygate/core';

/** Its second argument is a `NextFetchEvent`. */
export function isNextMiddleware(event: unknown): boolean {
  return typeof event === 'object' && event !== null && 'sourcePage' in event;
}

/** What `NextResponse.next()` makes. Returning nothing means the same, but leaves nowhere to put headers. */
export function goOnToRoute(): Response {
  return new Response(null, { headers: { 'x-middleware-next': '1' } });
}

export function cannotFollowRoute(): TallygateError {
  return new TallygateError(
    'INVALID_OPTION',
    'hold and refundIf need the response, which Next.js middleware never sees: put that limit in withQuota, on the route handler',
  );
}
