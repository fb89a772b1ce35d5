/** When a web `Response` has ended: once its body was read to the end, failed or was cancelled, or its client left. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FollowUp } from '../follow-up.js';

type Reader = ReadableStreamDefaultReader<Uint8Array>;
type Read = ReturnType<Reader['read']>;

/** Some versions of Node cancel a response's body when its copy is collected, so the copy lives as long. */
const copies: WeakMap<Response, Response> = new WeakMap();

/** Passes the body on as it is asked for. `reads` were begun already. */
function relay(reader: Reader, reads: Read[], followUp: FollowUp, finish: () => void): ReadableStream<Uint8Array> {
  // Outer middleware may drop the response unread, and then nothing would ever end it.
  followUp.stopRenewing();
  return new ReadableStream(
    {
      async pull(controller) {
        followUp.startRenewing();
        try {
          const { done, value } = await (reads.shift() ?? reader.read());
          if (!done) return controller.enqueue(value);
          finish();
          controller.close();
        } catch (error) {
          finish();
          throw error;
        }
      },
      cancel(reason) {
        followUp.interrupt();
        finish();
        return reader.cancel(reason);
      },
    },
    { highWaterMark: 0 },
  );
}

/**
 * Returns the response to send in its place. Nothing says whether a body is a stream, so one that is all there at once
 * counts as ended: a host may freeze the process before it reads it, and a test may never read it.
 */
export async function followBody(response: Response, followUp: FollowUp, gone: AbortSignal): Promise<Response> {
  const finish = (): void => followUp.finish(response.status);
  // Bun forgets that a body is text once it is asked for as a stream, so it is a copy that is looked into.
  const copy = followUp.holds && !gone.aborted && !response.bodyUsed ? response.clone() : undefined;
  if (!copy?.body) {
    finish();
    return response;
  }

  copies.set(response, copy);
  gone.addEventListener('abort', finish, { once: true });
  const reader: Reader = copy.body.getReader();
  const reads = [reader.read(), reader.read()];
  // A read that fails does so again for whoever reads the relay.
  const ready = await Promise.race([Promise.all(reads).catch(finish), nextTurn()]);
  if (ready?.[1]?.done) {
    finish();
    return response;
  }
  // Unread, the original's half would keep the whole stream in memory.
  response.body?.cancel().catch(() => undefined);
  const { status, statusText, headers } = response;
  return new Response(relay(reader, reads, followUp, finish), { status, statusText, headers });
}
